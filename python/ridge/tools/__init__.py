"""Host-side helpers for kernels."""

from ridge.tools import tensor_descriptor

__all__ = ["tensor_descriptor"]
