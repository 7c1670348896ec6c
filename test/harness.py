"""What the Python tests share, apart from the fixtures in conftest.py."""

import contextlib
import ctypes
import functools
import hashlib
import os
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import ridge
from ridge import _core

ROOT = Path(__file__).resolve().parent.parent
PTXAS = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")

# What each `tl.atomic_*` makes of an element and an operand.
ATOMIC_UPDATES = {
    "add": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "xchg": lambda old, new: new,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}

_ALIGNMENT = 64
_CANARY = b"\xa5"
_CANARY_BYTES = 256


class _GuardedCopy:
    """A span of host memory, copied to a device with its alignment kept and canaries around it."""

    def __init__(self, device, begin, end):
        self.begin, self.end = begin, end
        self.front = _CANARY * (_CANARY_BYTES + begin % _ALIGNMENT)
        # On the host an inaccessible page follows, which catches stray reads as well.
        self.back = _CANARY * (-end % _ALIGNMENT + _CANARY_BYTES * device.startswith("cuda"))
        self.data = ctypes.string_at(begin, end - begin)
        self.buffer = _core.Buffer.copy_to(device, self.front + self.data + self.back)
        self.ordinal = int(device.partition(":")[2] or 0) if device.startswith("cuda") else None

    def translate(self, array):
        shift = self.buffer.address + len(self.front) - self.begin
        places = (place + shift for place in (array.address, array.begin, array.end))
        return _core.Array(array.dtype, *places, self.ordinal, array.is_read_only)

    def copy_back(self):
        whole = self.buffer.read()
        assert whole.startswith(self.front), "the kernel wrote before the start of an array"
        assert whole.endswith(self.back), "the kernel wrote past the end of an array"
        data = whole[len(self.front) :][: len(self.data)]
        if data != self.data:
            ctypes.memmove(self.begin, data, len(data))


def _merge_overlaps(arrays):
    spans = []
    for begin, end in sorted((array.begin, array.end) for array in arrays):
        if spans and begin < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([begin, end])
    return spans


def _flatten(values):
    for value in values:
        yield from _flatten(value) if type(value) is tuple else [value]


def launch_guarded(device, kernel, grid, *args, **meta):
    """Launches on guarded copies of the NumPy arrays, which alias as they do; assembles any PTX."""
    arrays = {
        id(value): _core.Array.of(value)
        for value in _flatten((*args, *meta.values()))
        if isinstance(value, np.ndarray)
    }
    copies = [_GuardedCopy(device, *span) for span in _merge_overlaps(arrays.values())]

    def translate(value):
        if type(value) is tuple:
            return tuple(map(translate, value))
        array = arrays.get(id(value))
        if array is None:
            return value
        copy = next(c for c in copies if c.begin <= array.begin and array.end <= c.end)
        return copy.translate(array)

    compiled = kernel[grid](*map(translate, args), **{k: translate(v) for k, v in meta.items()})
    for copy in copies:
        copy.copy_back()
    if PTXAS and "ptx" in compiled.asm:
        assemble(compiled.asm["ptx"])
    return compiled


class AssemblerRemarkError(AssertionError):
    """ptxas took the PTX, but says that it had to make it slower."""


def assemble(ptx):
    """Fails unless ptxas takes the PTX without a word. PTX that has passed is not tried again."""
    digest = hashlib.sha256((PTXAS + ptx).encode()).hexdigest()
    stamp = Path(os.environ["RIDGE_CACHE_DIR"], "assembled", digest)
    if stamp.exists():
        return
    stamp.parent.mkdir(parents=True, exist_ok=True)
    source = stamp.with_suffix(".ptx")
    source.write_text(ptx)
    target = ptx.partition(".target")[2].split()[0].rstrip(",")
    command = [PTXAS, "--gpu-name", target, "-o", os.devnull, source]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0 and re.fullmatch(r"(ptxas info .*\n)+", done.stderr):
        raise AssemblerRemarkError(done.stderr)
    assert done.returncode == 0 and not done.stderr, done.stderr
    source.replace(stamp)


def write_false_ptxas(folder, edit):
    """A ptxas whose cubin is the PTX after `sed`'s `edit`, which the stand-in driver can run."""
    path = folder / "ptxas"
    path.write_text(
        "#!/bin/sh\n"
        "for word; do case $word in *.ptx) input=$word;; *.cubin) output=$word;; esac; done\n"
        f"""sed '{edit}' "$input" >"$output"\n"""
    )
    path.chmod(0o755)
    return path


@contextlib.contextmanager
def triton_aliased():
    """Within it `import triton` gives Ridge. Other tests in the process can use the real Triton."""

    def take_triton():
        names = [name for name in sys.modules if name.partition(".")[0] == "triton"]
        return {name: sys.modules.pop(name) for name in names}

    before, path = take_triton(), list(sys.path)
    ridge.alias_triton()
    try:
        yield
    finally:
        take_triton()
        sys.modules.update(before)
        sys.path[:] = path


@functools.cache
def load_kernel(path, name=None):
    """A kernel from a file written for Triton; by default the one named after the file."""
    with triton_aliased():
        return runpy.run_path(str(ROOT / path))[name or Path(path).stem]


def run_python(*arguments, cwd=None, **environment):
    """Runs Python in a new process that can import this Ridge."""
    paths = [str(Path(ridge.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300, check=False
    )


def run_script(folder, source, **environment):
    """Runs source text as a script, which must succeed, and returns what it printed."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    done = run_python(script, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout
