"""The arrays of random kernels. The words of an array's name say what it starts with.

x, table    is only read
signed      reals from -1 to 1
positive    reals from 0.5 to 1
scales      powers of two near 1, as floats or in e8m0
bits        integers with random bits
sync        zeros
far         zeros, in so much address space that only the pages in use exist
otherwise   small whole numbers
"""

import functools
import mmap

import ml_dtypes
import numpy as np

INPUT_BOUND = 3  # of the whole numbers
TABLE_SIZE = 64  # `table` holds this many indices, each below this
FAR_SIZE = 1 << 37
NUMPY_TYPES = {
    "int1": np.bool_,
    "bfloat16": ml_dtypes.bfloat16,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e5": ml_dtypes.float8_e5m2,
}
ALIGNMENT = 64
MAP_NORESERVE = 0x4000  # Python names it only from 3.13 on


def is_input(name):
    return name.startswith(("x_", "table"))


def is_sparse(name):
    return name.startswith(("far", "x_far"))


def hash_indices(indices):
    """What a sparse input holds: numbers from 1 to 61 that depend on all bits of the index."""
    return (indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % 61 + 1


@functools.lru_cache(256)
def make_contents(kind, dtype, length):
    random = np.random.default_rng(list(dtype.encode()))
    if kind in ("signed", "positive"):
        values = random.uniform(-1 if kind == "signed" else 0.5, 1, length)
    elif kind == "scales":
        powers = random.integers(-1, 2, length)
        values = powers + 127 if dtype == "uint8" else 2.0**powers
    elif kind == "bits":
        values = random.integers(0, 2**64, length, np.uint64)
    elif kind in ("table", "sync"):
        values = random.integers(0, TABLE_SIZE if kind == "table" else 1, length)
    else:
        low = 0 if dtype.startswith("u") or dtype == "int1" else -INPUT_BOUND
        values = random.integers(low, 2 if dtype == "int1" else INPUT_BOUND + 1, length)
    return values.astype(NUMPY_TYPES.get(dtype, dtype))


def make_array(name, dtype, length, misalignment):
    element = np.dtype(NUMPY_TYPES.get(dtype, dtype))
    size, skew = length * element.itemsize, misalignment * element.itemsize
    if is_sparse(name):
        pages = mmap.mmap(-1, size + skew, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE)
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        pages.madvise(mmap.MADV_DONTDUMP)
        return np.frombuffer(pages, element, length, skew)
    memory = np.empty(size + 2 * ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT + skew
    array = memory[start : start + size].view(element)
    kinds = "signed", "positive", "scales", "bits", "table", "sync"
    kind = next((word for word in kinds if word in name), "")
    array[:] = make_contents(kind, dtype, length)
    return array
