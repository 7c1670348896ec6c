"""Launching and tuning, under the names that `triton.runtime` has."""

from ridge.errors import OutOfResources
from ridge.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from ridge.runtime.driver import driver
from ridge.runtime.jit import JITFunction, KernelInterface

__all__ = [
    "Autotuner",
    "Config",
    "Heuristics",
    "JITFunction",
    "KernelInterface",
    "OutOfResources",
    "autotune",
    "driver",
    "heuristics",
]
