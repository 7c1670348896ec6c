"""Programs that each take a column or a single element, which run in batches."""

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


def whole_numbers(*shape, low=-3, high=4, dtype=np.float32):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def is_batched(launch, kernel, grid, out, *arguments):
    plain = launch(kernel, grid, out.copy(), *arguments, disabled_optimisations=["join-programs"])
    return launch(kernel, grid, out, *arguments).asm["llvm"] != plain.asm["llvm"]


@ridge.jit
def centre_columns(out, x, height, width):
    rows, column = tl.arange(0, 32), tl.program_id(0)
    at = (column // width * height + rows) * width + column % width
    values = tl.load(x + at, rows < height, -9)
    tl.store(out + at, tl.cumsum(values - tl.max(values), 0), rows < height)


@pytest.mark.parametrize("shape", [(3, 21, 1100), (40, 32, 7), (1, 5, 2)])
def test_columns_of_a_middle_axis(launch, shape):
    x, out = whole_numbers(*shape), np.zeros(shape, np.float32)
    assert is_batched(launch, centre_columns, (shape[0] * shape[2],), out, x, *shape[1:])
    np.testing.assert_array_equal(out, (x - x.max(1, keepdims=True)).cumsum(1))


@ridge.jit
def sum_some_columns(out, x, wanted, height, width):
    column = tl.program_id(1)
    if column >= width:
        return
    if tl.load(wanted + column) > 0:
        pointer, total = x + tl.program_id(0) * height * width + column, 0.0
        for _ in range(height):
            total += tl.load(pointer)
            pointer += width
        tl.store(out + tl.program_id(0) * width + column, total)


def test_programs_that_leave_early_write_nothing(launch):
    x, wanted = whole_numbers(3, 10, 1500), whole_numbers(1500, dtype=np.int32)
    out = np.full((3, 1500), 77, np.float32)
    assert is_batched(launch, sum_some_columns, (3, 4000), out, x, wanted, 10, 1500)
    np.testing.assert_array_equal(out, np.where(wanted > 0, x.sum(1), 77))


@ridge.jit
def count_keys(out, keys, TOTAL: tl.constexpr):
    key = tl.load(keys + tl.program_id(0))
    tl.atomic_add(out + key, 1)
    tl.atomic_add(out + 10, key)
    if TOTAL:
        tl.atomic_add(out + 11, 1)


@pytest.mark.parametrize("has_total", [False, True])
def test_each_program_makes_its_own_updates(launch, has_total):
    keys, out = whole_numbers(5003, low=0, high=10, dtype=np.int32), np.zeros(12, np.int32)
    assert is_batched(launch, count_keys, keys.shape, out, keys, has_total) != has_total
    np.testing.assert_array_equal(out, [*np.bincount(keys), keys.sum(), keys.size * has_total])


@ridge.jit
def sum_ragged_columns(out, x, heights, width):
    total = 0.0
    for row in range(tl.load(heights + tl.program_id(0))):
        total += tl.load(x + row * width + tl.program_id(0))
    tl.store(out + tl.program_id(0), total)


def test_programs_whose_loops_differ_stay_apart(launch):
    x, heights = whole_numbers(9, 50), whole_numbers(50, low=0, high=10, dtype=np.int32)
    out = np.zeros(50, np.float32)
    assert not is_batched(launch, sum_ragged_columns, (50,), out, x, heights, 50)
    np.testing.assert_array_equal(out, (x * (np.arange(9)[:, None] < heights)).sum(0))
