"""Host-side helpers for kernels."""

from ridge.tools import mxfp, tensor_descriptor

__all__ = ["mxfp", "tensor_descriptor"]
