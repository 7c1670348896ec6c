"""Objects that stand in for an array, and forward its attributes."""

from typing import Any

from ridge import _core
from ridge.compat import card

_ANYWHERE = (0, 1 << 62)


class ForwardedArray:
    """Has as a method the `__dlpack__` that a proxy has only as an attribute."""

    def __init__(self, proxy: Any) -> None:
        self._proxy = proxy

    def __dlpack__(self, **options: Any) -> Any:
        return self._proxy.__dlpack__(**options)


def locate(pointer: Any) -> _core.Array:
    """For what has only `data_ptr()` and `dtype`, which is all that Triton asks of a tensor. Its
    storage, if it names one, is what a kernel may reach through it.
    """
    name = getattr(pointer.dtype, "signature", None) or _core.get_element_type(pointer.dtype)
    if name is None:
        raise TypeError(f"kernels have no type for elements of {pointer.dtype}")
    device = getattr(pointer, "device", None)
    is_on_gpu = card.is_real() if device is None else str(device).startswith("cuda")
    ordinal = getattr(device, "index", None)
    ordinal = (ordinal if isinstance(ordinal, int) else card.get_ordinal()) if is_on_gpu else None
    address = pointer.data_ptr()
    if not hasattr(pointer, "untyped_storage"):
        return _core.Array(name, address, address, address, ordinal, False, _ANYWHERE)
    storage = pointer.untyped_storage()
    return _core.Array(
        name, address, storage.data_ptr(), storage.data_ptr() + storage.nbytes(), ordinal
    )
