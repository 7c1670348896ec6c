"""Launching and tuning, under the names that `triton.runtime` has."""

from ridge._arrays import MockTensor, TensorWrapper, reinterpret
from ridge.errors import InterpreterError, OutOfResources
from ridge.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from ridge.runtime.driver import driver
from ridge.runtime.jit import JITFunction, KernelInterface

__all__ = [
    "Autotuner",
    "Config",
    "Heuristics",
    "InterpreterError",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "autotune",
    "driver",
    "heuristics",
    "reinterpret",
]
