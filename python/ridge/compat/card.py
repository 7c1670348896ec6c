"""The device that kernels run on, as host code asks about it. The emulator counts as its card."""

import dataclasses
import platform
import sys
from typing import Any

from ridge import _core
from ridge.errors import Unsupported

# Programs size their tiles by these. The CPU has no such limits, so it gives generous ones.
_HOST_PROPERTIES = {"max_shared_mem": 1 << 30, "max_num_regs": 65536, "warpSize": 32}


@dataclasses.dataclass(frozen=True)
class GPUTarget:
    backend: str
    arch: int | str
    warp_size: int


def is_real() -> bool:
    """Whether tensors should be made on a GPU. The emulator takes them in host memory."""
    return _core.get_default_device().startswith("cuda")


def is_emulated() -> bool:
    """Whether the card is only pretended: emulated, or described while the CPU runs the kernels."""
    return _core.get_default_device().startswith("emu") or _core.is_gpu_described()


def get_ordinal() -> int:
    return sys.modules["torch"].cuda.current_device() if is_real() and "torch" in sys.modules else 0


def get_device() -> str:
    return f"cuda:{get_ordinal()}" if is_real() else _core.get_default_device()


def make_target(compute_capability: int) -> GPUTarget:
    """The CPU's for 0. Programs divide threads by the warp, so there too it is the nominal 32."""
    if compute_capability:
        return GPUTarget("cuda", compute_capability, 32)
    return GPUTarget("cpu", platform.machine(), 32)


def get_target() -> GPUTarget:
    is_card = is_real() or is_emulated()
    return make_target(_core.get_compute_capability(get_device()) if is_card else 0)


def find_device(target: GPUTarget) -> str:
    """A device that kernels for `target` compile for, and that opens without a GPU."""
    if target.backend == "cpu":
        return "cpu" if is_real() or is_emulated() else get_device()
    known = _core.list_gpu_targets() if target.backend == "cuda" else []
    if not known or int(target.arch) < min(known):
        raise Unsupported(f"Ridge compiles for CPUs and NVIDIA's GPUs from sm_80 on, not {target}")
    return f"emu:sm_{max(each for each in known if each <= int(target.arch))}"


def describe_typical_card() -> dict[str, Any]:
    """The figures of a card of the current architecture."""
    target = get_target()
    if target.backend != "cuda":
        raise Unsupported("this is a figure of a GPU; 'ridge calibrate' measures those of the CPU")
    return _core.describe_typical_card(int(target.arch))


def get_properties(device: Any = 0) -> dict[str, int]:
    """Without a GPU, each of the CPU's threads counts as a multiprocessor, since that many
    programs run at once.
    """
    properties = {"multiprocessor_count": _core.count_threads(), **_HOST_PROPERTIES}
    if is_real():
        ordinal = getattr(device, "index", device) or 0
        properties |= _core.describe_gpu_target(f"cuda:{ordinal}")
        properties |= _core.query_cuda_device(ordinal)
    elif is_emulated():
        properties |= _core.describe_gpu_target(get_device())
        properties["sm_clock_rate"] = int(describe_typical_card()["clock_hz"] / 1000)
        if _core.is_gpu_described():
            properties["multiprocessor_count"] = describe_typical_card()["sms"]
    return properties
