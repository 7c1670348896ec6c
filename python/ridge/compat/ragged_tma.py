"""Descriptors for a run of an array's rows that the kernel chooses, with bounds checked at its end.

A descriptor's size is fixed, so each run is moved to end where an axis of `_ROWS` rows does. Two
more axes move it back: one by the run's end, and one by `-_ROWS`, with a stride that wraps.
"""

# mypy: allow-untyped-defs, allow-incomplete-defs
from collections.abc import Sequence
from typing import Any

import ridge.language as tl
from ridge.runtime.jit import jit
from ridge.tools.tensor_descriptor import TensorDescriptor

_ROWS = 1 << 30


def create_ragged_descriptor(
    T: Any, block_shape: Sequence[int], ragged_dim: int = 0
) -> TensorDescriptor:
    whole = TensorDescriptor.from_tensor(T, block_shape)
    shape, axis = list(whole.shape), ragged_dim % len(whole.shape)
    if len(shape) > 3 or axis == len(shape) - 1 or shape[axis] > _ROWS:
        raise ValueError(
            f"axis {ragged_dim} of {shape} cannot be ragged: it must be one of at most three, "
            "not the last, and no longer than 2**30"
        )
    shape[axis], step = _ROWS, whole.strides[axis]
    strides = [2**64 // _ROWS - step, step, *whole.strides]
    return TensorDescriptor(T, [_ROWS + 1, _ROWS + 1, *shape], strides, [1, 1, *block_shape])


@jit
def to_ragged_indices(slice_off, slice_size, row):
    return _ROWS, slice_off + slice_size, row + (_ROWS - slice_size)


@jit
def _locate(first, count, coords, axis: tl.constexpr):
    back, end, row = to_ragged_indices(first, count, coords[axis])
    return [back, end] + coords[:axis] + [row] + coords[axis + 1 :]


@jit
def load_ragged(TMA, slice_off, slice_size, coords, ragged_dim: tl.constexpr = 0):
    block = TMA.load(_locate(slice_off, slice_size, coords, ragged_dim))
    return block.reshape(block.shape[2:])


@jit
def store_ragged(TMA, slice_off, slice_size, coords, data, ragged_dim: tl.constexpr = 0):
    TMA.store(_locate(slice_off, slice_size, coords, ragged_dim), data[None, None])


@jit
def atomic_add_ragged(TMA, slice_off, slice_size, coords, data, ragged_dim: tl.constexpr = 0):
    TMA.atomic_add(_locate(slice_off, slice_size, coords, ragged_dim), data[None, None])
