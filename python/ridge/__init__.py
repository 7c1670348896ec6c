"""Compiles, tunes and runs kernels written in the Triton language."""

from ridge import _core
from ridge.errors import CompilationError, Error, KernelFault, OutOfResources

__all__ = ["CompilationError", "Error", "KernelFault", "OutOfResources", "_core"]
