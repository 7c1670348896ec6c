"""Arrays in a tuning's private memory, which hooks are handed in place of the caller's."""

import copy
import mmap
import operator
import sys
from collections.abc import Callable
from typing import Any

from ridge import _core
from ridge._arrays import TensorWrapper

Span = tuple[int, int]


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_numpy(value: Any) -> bool:
    return _is_instance(value, "numpy", "ndarray")


def _is_tensor(value: Any) -> bool:
    return _is_instance(value, "torch", "Tensor") and hasattr(value, "untyped_storage")


def _is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def _map_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with each array in it changed. Tuples and descriptors are copied."""
    if isinstance(value, tuple):
        parts = [_map_arrays(part, change) for part in value]
        if all(map(operator.is_, parts, value)):
            return value
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if _is_descriptor(value):
        value = copy.copy(value)
        value.base = _map_arrays(value.base, change)
        return value
    is_array = isinstance(value, _core.Array) or _is_instance(value, "torch", "Tensor")
    exports = hasattr(value, "__dlpack__") and not _is_instance(value, "numpy", "generic")
    return change(value) if is_array or exports else value


def list_arrays(value: Any) -> list[Any]:
    arrays: list[Any] = []
    _map_arrays(value, arrays.append)
    return arrays


def find_allocation(array: Any) -> Span | None:
    """The addresses of the memory that `array` is a view of; None if nothing shows that."""
    if _is_tensor(array):
        storage = array.untyped_storage()
        # One that cannot be resized is borrowed, and may be a part of something larger.
        begin, size = storage.data_ptr(), storage.nbytes()
        return (begin, begin + size) if storage.resizable() else None
    if isinstance(array, (bytes, bytearray, mmap.mmap)):
        array = sys.modules["numpy"].frombuffer(array, "u1")
    elif not (_is_numpy(array) and array.flags.owndata):
        owner = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
        return None if owner is None else find_allocation(owner)
    return array.ctypes.data, array.ctypes.data + array.nbytes


def describe_layout(array: Any) -> tuple[int, int, list[tuple[int, int]]]:
    """The address and bytes of a run, and the count and stride of its repeats along each axis."""
    if isinstance(array, TensorWrapper):
        return describe_layout(array.base)
    at = _core.Array.of(array)
    if _is_numpy(array):
        return at.address, array.itemsize, list(zip(array.shape, array.strides, strict=True))
    if _is_tensor(array):
        size = array.element_size()
        return at.address, size, [(n, array.stride(i) * size) for i, n in enumerate(array.shape)]
    return at.begin, at.end - at.begin, []


class _BareArray(_core.Array):
    """Stands in for an array of a library that Ridge cannot make one in. Only kernels take it."""

    def __init__(self, at: _core.Array, owner: Any) -> None:
        super().__init__(at.dtype, at.address, at.begin, at.end, at.cuda_ordinal, at.is_read_only)
        self._owner = owner


class StandIns:
    """Moves arguments to private memory, and back."""

    def __init__(self, memory: _core.PrivateMemory) -> None:
        self._memory = memory
        self._pairs: dict[int, tuple[Any, Any]] = {}
        self.has_bare_arrays = False

    def replace(self, value: Any) -> Any:
        return _map_arrays(value, self._get)

    def restore(self, value: Any) -> Any:
        originals = {id(stand_in): array for array, stand_in in self._pairs.values()}
        return _map_arrays(value, lambda array: originals.get(id(array), array))

    def _get(self, array: Any) -> Any:
        if id(array) not in self._pairs:
            self._pairs[id(array)] = array, self._make(array)
        return self._pairs[id(array)][1]

    def _make(self, array: Any) -> Any:
        if _core.Array.of(array).is_meta:
            return array
        at, owner = self._memory.translate(_core.Array.of(array))
        if at.begin == at.end:
            return array
        if isinstance(array, TensorWrapper):
            return TensorWrapper(self._get(array.base), array.dtype)
        if _is_numpy(array):
            data, offset = _core.view_bytes_in_numpy(at, owner), at.address - at.begin
            view = type(data)(array.shape, array.dtype, data, offset, array.strides)
            view.flags.writeable = array.flags.writeable
            return view
        if _is_tensor(array):
            data = _core.view_bytes_in_torch(at, owner).view(array.dtype)
            return data.as_strided(array.shape, array.stride())
        self.has_bare_arrays = True
        return _BareArray(at, owner)
