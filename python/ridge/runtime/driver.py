"""Answers the questions that programs put to `triton.runtime.driver.active`."""

import sys
from collections.abc import Callable
from typing import Any

from ridge import testing
from ridge.compat import card, torch_cuda


class Driver:
    """A kernel runs where its arrays are, so all drivers give the same answers."""

    @property
    def utils(self) -> "Driver":
        return self

    def get_current_device(self) -> int:
        return card.get_ordinal()

    def set_current_device(self, device: Any) -> None:
        self.get_device_interface().set_device(device)

    def get_current_stream(self, device: Any = None) -> int:
        torch = sys.modules.get("torch")
        return torch.cuda.current_stream(device).cuda_stream if torch and card.is_real() else 0

    def get_current_target(self) -> card.GPUTarget:
        torch_cuda.present_emulated_card(sys.modules.get("torch"))
        return card.get_target()

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        """(0, 0) on the CPU."""
        target = card.get_target()
        return divmod(int(target.arch), 10) if target.backend == "cuda" else (0, 0)

    def get_device_properties(self, device: Any = 0) -> dict[str, int]:
        return card.get_properties(device)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device(card.get_device() if card.is_real() else "cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda if card.is_real() else torch.cpu

    def get_benchmarker(self) -> Callable[..., Any]:
        return testing.do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        import torch

        return torch.empty(
            testing.FLUSH_BYTES, dtype=torch.int8, device=self.get_active_torch_device()
        )

    def clear_cache(self, cache: Any) -> None:
        cache.zero_()


class CudaDriver(Driver):
    @staticmethod
    def is_active() -> bool:
        return card.is_real() or card.is_emulated()


class HostDriver(Driver):
    @staticmethod
    def is_active() -> bool:
        return not CudaDriver.is_active()


class CpuDriver(Driver):
    """Only a program that asks for it gets this one, as Inductor does."""

    @staticmethod
    def is_active() -> bool:
        return False


class DriverConfig:
    def __init__(self) -> None:
        self.default = self.active = Driver()

    def set_active(self, driver: Driver) -> None:
        self.active = driver

    def reset_active(self) -> None:
        self.active = self.default


driver = DriverConfig()
