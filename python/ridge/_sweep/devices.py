"""Tells which processes share a device, and makes them take turns on it."""

import contextlib
import fcntl
import hashlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ridge import _core
from ridge.errors import Error


def _identify_machine() -> str:
    """Containers on one machine have names of their own, but share its boot."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return socket.gethostname()


def _identify_gpu(name: str) -> str:
    """A cluster usually gives each worker a GPU by showing it that one first."""
    ordinal = int(name.partition(":")[2] or 0)
    if ordinal >= _core.count_cuda_devices():
        raise Error(f"{socket.gethostname()} has no device '{name}'")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return f"cuda:{visible.split(',')[ordinal].strip() if visible else ordinal}"


def identify(device: str | None) -> str | None:
    """The same text in all processes whose timings on `device` would disturb each other.

    None for a device that is not timed. Raises `Error` if this machine lacks it.
    """
    device = device or _core.get_default_device()
    kind = device.partition(":")[0]
    if kind not in ("cpu", "cuda"):
        return None
    return f"{_identify_machine()}/{_identify_gpu(device) if kind == 'cuda' else kind}"


@contextlib.contextmanager
def reserve(device: str) -> Iterator[None]:
    """Waits until no other sweep of this user's is on the device. A kill releases it."""
    with contextlib.ExitStack() as stack:
        if identity := identify(device):
            name = f"ridge-{os.getuid()}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
            # A machine with nowhere to put the file goes without it.
            with contextlib.suppress(OSError):
                path = os.path.join(tempfile.gettempdir(), name)
                lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                stack.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX)
                # Closing would leave it held by any child forked in the meantime.
                stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        yield
