"""Arrays with another element type, and arrays that are only described."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from ridge import _core
from ridge.language._types import SCALAR_TYPES, dtype


def get_type_name(element: Any) -> str | None:
    """The signature's spelling of a dtype of Ridge, torch or NumPy; None for other objects."""
    if isinstance(element, dtype):
        return element.signature
    if any(base.__name__ == "dtype" for base in type(element).__mro__):
        return _core.get_element_type(element)
    if isinstance(element, type) and hasattr(element, "dtype"):  # np.float32, ml_dtypes.bfloat16
        return _core.get_element_type(element.__name__)
    return None


def _require_type_name(element: Any) -> str:
    name = get_type_name(element)
    if name is None:
        raise TypeError(f"kernels have no type for elements of {element!r}")
    return name


@dataclasses.dataclass
class TypedScalar:
    """A part of a tuple, with the type that an annotation would give a parameter."""

    value: Any
    type: dtype


class MockTensor(_core.Array):
    """Stands for any aligned array of a type, in `kernel.warmup`."""

    dtype: Any = None

    def __init__(self, dtype: Any, shape: Sequence[int] = (1,), *, address: int = 0) -> None:
        super().__init__(_require_type_name(dtype), address, address, address)
        self.dtype, self.shape = dtype, shape

    @staticmethod
    def wrap_dtype(arg: Any) -> Any:
        """A mock for a dtype, or for what has a dtype and an address but no memory."""
        if isinstance(arg, tuple):
            parts = map(MockTensor.wrap_dtype, arg)
            return type(arg)(*parts) if hasattr(arg, "_fields") else tuple(parts)
        is_array = isinstance(arg, _core.Array) or hasattr(arg, "__dlpack__")
        if hasattr(arg, "data_ptr") and not is_array and not hasattr(arg, "is_cuda"):
            return MockTensor(arg.dtype, address=arg.data_ptr() % 16)
        return MockTensor(arg) if get_type_name(arg) else arg

    def data_ptr(self) -> int:
        return self.address

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))


class TensorWrapper(_core.Array):
    """The memory of `base` as elements of another type. Other attributes are those of `base`."""

    dtype: Any = None

    def __init__(self, base: Any, dtype: Any) -> None:
        at = _core.Array.of(base)
        name = _require_type_name(dtype)
        super().__init__(
            name,
            at.address,
            at.begin,
            at.end,
            at.cuda_ordinal,
            at.is_read_only,
            at.allocation,
        )
        self.base = base
        self.dtype = dtype

    def clone(self) -> "TensorWrapper":
        return TensorWrapper(self.base.clone(), self.dtype)

    def cpu(self) -> "TensorWrapper":
        return self.to("cpu")

    def to(self, device: Any) -> "TensorWrapper":
        return TensorWrapper(self.base.to(device), self.dtype)

    def new_empty(self, sizes: Any) -> "TensorWrapper":
        return TensorWrapper(self.base.new_empty(sizes), self.dtype)

    def copy_(self, other: "TensorWrapper") -> None:
        self.base.copy_(other.base)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.base, name)


class WrappedBytes(tuple[TensorWrapper]):
    """An array of an 8-bit float that signatures lack. As a tuple it is passed in parts, and the
    generated kernel gives its pointer the type."""

    dtype: Any = None

    def __getattr__(self, name: str) -> Any:
        """Those of the array, but for the ones that would let a launch take this for an array."""
        if name.startswith("_") or name == "data_ptr":
            raise AttributeError(name)
        return getattr(self[0], name)


def reinterpret(tensor: Any, dtype: Any) -> Any:
    """Passes an array's memory to kernels as another type, such as int8 data as `tl.float8e5`."""
    if dtype is SCALAR_TYPES["float8e4b15"]:
        wrapped = WrappedBytes([TensorWrapper(tensor, SCALAR_TYPES["uint8"])])
        wrapped.dtype = dtype
        return wrapped
    if not isinstance(tensor, TensorWrapper):
        return TensorWrapper(tensor, dtype)
    return tensor.base if dtype is tensor.base.dtype else TensorWrapper(tensor.base, dtype)


def fill_with_zeros(array: Any) -> None:
    if isinstance(array, TensorWrapper):
        fill_with_zeros(array.base)
    elif hasattr(array, "zero_"):
        array.detach().zero_()
    elif array is not None:
        array[...] = 0
