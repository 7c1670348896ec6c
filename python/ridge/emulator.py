"""Runs anyone's PTX on the host, with checks for what would go wrong on a GPU."""

import json
import operator
from collections.abc import Sequence
from typing import Any

from ridge import _core

__all__ = ["Counters", "TensorMap", "launch"]

_SWIZZLES = (0, 32, 64, 128)


class Counters(dict[str, Any]):
    """What a launch did. Each entry is an attribute too, and `lines` has the same for each line."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no counter '{name}'") from None


class TensorMap:
    """A `CUtensorMap` of a NumPy array, to pass by value.

    `box` is in the array's order of axes, and `swizzle` is a span in bytes: 0, 32, 64 or 128.
    """

    def __init__(self, array: Any, box: Sequence[int], swizzle: int = 0) -> None:
        if swizzle not in _SWIZZLES:
            raise ValueError(f"swizzle is {swizzle}; it must be one of {_SWIZZLES}")
        if len(box) != array.ndim or min((*box, *array.strides), default=-1) < 0:
            raise ValueError("the box needs a size for each axis, and no size or stride below 0")
        if array.strides[-1] != array.itemsize:
            raise ValueError("the array's last axis must be contiguous")
        self.array = array
        self._encoded: bytes = _core.emulator.encode_tensor_map(
            _core.Array.of(array),
            array.shape[::-1],
            array.strides[-2::-1],
            box[::-1],
            _SWIZZLES.index(swizzle),
        )

    def __bytes__(self) -> bytes:
        return self._encoded


def _to_dimensions(name: str, size: int | Sequence[int]) -> list[int]:
    sizes = [operator.index(n) for n in (size if isinstance(size, Sequence) else [size])]
    if not 1 <= len(sizes) <= 3 or not all(0 <= n < 2**32 for n in sizes):
        raise ValueError(f"{name} is {size}; it must be one to three sizes from 0 to 2**32 - 1")
    return sizes + [1] * (3 - len(sizes))


def _to_argument(name: str, value: Any) -> bytes | tuple[str, _core.Array]:
    if value is None:
        return bytes(8)
    if isinstance(value, bytes | TensorMap):
        return bytes(value)
    if any(base.__name__ == "generic" for base in type(value).__mro__):
        return bytes(value.tobytes())
    if isinstance(value, int | float):
        raise TypeError(
            f"{name} is a Python number, which has no size; pass np.int32({value}) or the like"
        )
    try:
        return name, _core.Array.of(value)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None


def launch(
    ptx: str,
    entry: str,
    grid: int | Sequence[int] = (1, 1, 1),
    block: int | Sequence[int] = (1, 1, 1),
    shared_bytes: int = 0,
    args: Sequence[Any] = (),
    *,
    cluster: int | Sequence[int] | None = None,
    reachable: Sequence[Any] = (),
    check_ordering: bool = True,
    check_program_order: bool = False,
) -> Counters:
    """Runs the kernel `entry` to its end, and raises `ridge.KernelFault` if a check fails.

    An array is passed as a pointer and updated in place. NumPy scalars, `bytes` and `TensorMap`s
    are passed by value, and `None` as a null pointer. `reachable` lists further arrays, whose
    addresses the kernel reads from memory. `check_ordering=False` turns off the checks for races,
    uninitialised reads, early uses and missing fences. `check_program_order=True` takes each block
    for one program of a tile language, whose releases and acquires must hold for all its threads.
    `grid` counts blocks, and `cluster` those of one cluster, unless the PTX itself says.
    """
    if shared_bytes < 0:
        raise ValueError(f"shared_bytes is {shared_bytes}; it cannot be negative")
    others = [(f"reachable[{i}]", array) for i, array in enumerate(reachable)]
    others += [
        (f"the tensor of argument {i}", value.array)
        for i, value in enumerate(args)
        if isinstance(value, TensorMap)
    ]
    text = _core.emulator.launch(
        ptx,
        entry,
        _to_dimensions("grid", grid),
        _to_dimensions("block", block),
        operator.index(shared_bytes),
        [_to_argument(f"argument {i}", value) for i, value in enumerate(args)],
        [(name, _core.Array.of(array)) for name, array in others],
        check_ordering,
        check_program_order,
        None if cluster is None else _to_dimensions("cluster", cluster),
    )
    counters: Counters = json.loads(text, object_hook=Counters)
    return counters
