"""Compiles, tunes and runs kernels written in the Triton language."""

from ridge import compiler, emulator, language, runtime, testing, tools
from ridge._alias import alias_triton
from ridge._arrays import MockTensor, TensorWrapper, reinterpret
from ridge._core import __version__
from ridge._export import export_winners
from ridge._helpers import cdiv, next_power_of_2, set_allocator
from ridge._roofline import roofline
from ridge._sweep import sweep
from ridge._watch import watch
from ridge.compat import knobs
from ridge.compat.compiler import compile
from ridge.compat.futures import AsyncCompileMode, FutureKernel
from ridge.compiler import CompiledKernel
from ridge.errors import (
    CompilationError,
    Error,
    InternalError,
    InterpreterError,
    KernelFault,
    KernelWarning,
    OutOfResources,
    TritonError,
)
from ridge.language._decorators import aggregate, aggregate_replace, must_use_result
from ridge.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from ridge.runtime.jit import JITFunction, KernelInterface, constexpr_function, jit
from ridge.runtime.plans import plan, tune_together

__all__ = [
    "AsyncCompileMode",
    "Autotuner",
    "CompilationError",
    "CompiledKernel",
    "Config",
    "Error",
    "FutureKernel",
    "Heuristics",
    "InternalError",
    "InterpreterError",
    "JITFunction",
    "KernelFault",
    "KernelInterface",
    "KernelWarning",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "TritonError",
    "__version__",
    "aggregate",
    "aggregate_replace",
    "alias_triton",
    "autotune",
    "cdiv",
    "compile",
    "compiler",
    "constexpr_function",
    "emulator",
    "export_winners",
    "heuristics",
    "jit",
    "knobs",
    "language",
    "must_use_result",
    "next_power_of_2",
    "plan",
    "reinterpret",
    "roofline",
    "runtime",
    "set_allocator",
    "sweep",
    "testing",
    "tools",
    "tune_together",
    "watch",
]
