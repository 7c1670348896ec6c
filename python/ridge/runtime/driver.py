"""Answers the questions that programs put to `triton.runtime.driver.active`."""

import platform
import sys
import types
from collections.abc import Callable
from typing import Any

from ridge import _core, testing
from ridge.compiler import GPUTarget

# The shared memory that a program may count on: an A100's in the emulator, any amount on the CPU.
_EMULATED_SHARED_BYTES = 163 * 1024
_HOST_SHARED_BYTES = 1 << 30


def _has_gpu() -> bool:
    """Whether tensors should be made on a GPU. The emulator takes them in host memory."""
    return _core.get_default_device().startswith("cuda")


class Driver:
    @property
    def utils(self) -> "Driver":
        return self

    def get_current_device(self) -> int:
        return (
            sys.modules["torch"].cuda.current_device()
            if _has_gpu() and "torch" in sys.modules
            else 0
        )

    def get_current_target(self) -> GPUTarget:
        if not _has_gpu():
            return GPUTarget("cpu", platform.machine(), 1)
        capability = _core.get_compute_capability(f"cuda:{self.get_current_device()}")
        return GPUTarget("cuda", capability, 32)

    def get_active_torch_device(self) -> Any:
        import torch

        return (
            torch.device("cuda", self.get_current_device()) if _has_gpu() else torch.device("cpu")
        )

    def get_benchmarker(self) -> Callable[..., Any]:
        return testing.do_bench

    def get_device_properties(self, device: Any = 0) -> dict[str, int]:
        """Without a GPU, each of the CPU's threads counts as a multiprocessor."""
        is_emulated = _core.get_default_device().startswith("emu")
        properties = {
            "multiprocessor_count": _core.count_threads(),
            "max_shared_mem": _EMULATED_SHARED_BYTES if is_emulated else _HOST_SHARED_BYTES,
            "max_num_regs": 65536,
            "warpSize": 32,
        }
        if _has_gpu():
            properties |= _core.query_cuda_device(getattr(device, "index", device) or 0)
        return properties


driver = types.SimpleNamespace(active=Driver())
