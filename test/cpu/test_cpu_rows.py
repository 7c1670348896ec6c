"""Programs that each handle a short row, and loops that reduce a row in short pieces."""

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl
from ridge import cdiv

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


def whole_numbers(*shape, low=-3, high=4, dtype=np.float32):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def launch_changes(launch, switch, kernel, grid, out, *arguments):
    """Launches with all optimisations, and returns whether the code is another without this one."""
    plain = launch(kernel, grid, out.copy(), *arguments, disabled_optimisations=[switch])
    return launch(kernel, grid, out, *arguments).asm["llvm"] != plain.asm["llvm"]


@ridge.jit
def gather_row(out, table, index, count, width):
    row = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0)
    row, columns = row + tl.program_id(0), tl.arange(0, 16)
    source = tl.load(index + row)
    tl.device_assert(source < count, "no such row")
    values = tl.load(table + source * width + columns, columns < width)
    tl.store(out + row * width + columns, values, columns < width)


@pytest.mark.parametrize("grid", [(1400, 1, 1), (1, 7, 200), (5, 40, 7)])
def test_each_of_many_brief_programs_runs_and_a_failed_one_is_named(launch, grid):
    table, index = whole_numbers(50, 11), whole_numbers(1400, low=0, high=50, dtype=np.int32)
    out = np.zeros((1400, 11), np.float32)
    launch(gather_row, grid, out, table, index, 50, 11, debug=True)
    np.testing.assert_array_equal(out, table[index])
    index[1003] = 50
    z, y, x = np.unravel_index(1003, grid[::-1])
    with pytest.raises(ridge.KernelFault, match=rf"no such row.*\({x}, {y}, {z}\)"):
        launch(gather_row, grid, out, table, index, 50, 11, debug=True)


@ridge.jit
def sum_in_steps(out, x, n, end, FORM: tl.constexpr):
    rows, columns = tl.program_id(0) * 4 + tl.arange(0, 4), tl.arange(0, 8)[None, :]
    totals, sums = tl.zeros((4, 8), tl.float32), tl.zeros((4,), tl.float32)
    for first in range(0, end, 8):
        on = first + columns < n
        term = tl.load(x + first + rows[:, None] * n + columns, on, 0) + 1
        if FORM == "guarded":
            totals = tl.where(on, totals + term, totals)
        elif FORM == "early":
            sums += tl.sum(term, 1)
        else:
            totals += term * (columns if FORM == "by lane" else 1)
    tl.store(out + rows, sums if FORM == "early" else tl.sum(totals, 1))


@pytest.mark.parametrize("form", ["late", "early", "guarded", "by lane"])
def test_a_merged_reduction_counts_just_the_iterations_that_the_loop_makes(launch, form):
    for n, end in (2051, 2051), (2051, 1027), (13, 2), (13, -5):
        x, out = whole_numbers(8, n), np.zeros(8, np.float32)
        is_merged = launch_changes(
            launch, "merge-reductions", sum_in_steps, (2,), out, x, n, end, form
        )
        seen = np.arange(cdiv(max(end, 0), 8) * 8)
        weights = {"guarded": seen < n, "by lane": seen % 8}.get(form, 1)
        terms = np.pad(x, [(0, 0), (0, 8)])[:, seen] + 1
        np.testing.assert_array_equal(out, (terms * weights).sum(1))
        assert is_merged == (form != "by lane")


@ridge.jit
def add_partial_sums(out, x, n):
    rows, columns = tl.program_id(0) * 8 + tl.arange(0, 8), tl.program_id(1) * 32 + tl.arange(0, 32)
    values = tl.load(x + rows[:, None] * n + columns[None, :], columns[None, :] < n, 0)
    tl.atomic_add(out + rows, tl.sum(values + 1, 1))


def test_programs_are_joined_along_what_they_sum_into_one_place(launch):
    x, out = whole_numbers(24, 1500), np.zeros(24, np.float32)
    assert launch_changes(launch, "join-programs", add_partial_sums, (3, 47), out, x, 1500)
    np.testing.assert_array_equal(out, x.sum(1) + 47 * 32)


@ridge.jit
def multiply_sparse(out, starts, columns, values, x):
    row = tl.program_id(0)
    i = tl.load(starts + row) + tl.arange(0, 256)
    on = i < tl.load(starts + row + 1)
    products = tl.load(values + i, on, 0) * tl.load(x + tl.load(columns + i, on, 0), on, 0)
    tl.store(out + row, tl.sum(tl.where(on, products + 1, 0)))


def test_rows_end_where_loaded_lengths_say(launch):
    starts = np.cumsum([0, 0, 1, 15, 16, 17, 64, 255, 256, 0, 33], dtype=np.int32)
    columns = whole_numbers(starts[-1], low=0, high=99, dtype=np.int32)
    values, x, out = whole_numbers(starts[-1]), whole_numbers(99), np.zeros(10, np.float32)
    launch(multiply_sparse, (10,), out, starts, columns, values, x)
    rows = np.split(values * x[columns] + 1, starts[1:-1])
    np.testing.assert_array_equal(out, [row.sum() for row in rows])


@ridge.jit
def fold_bags(out, table, index, starts, width, BLOCK: tl.constexpr):
    bag, columns, total = tl.program_id(0), tl.arange(0, BLOCK), tl.zeros((BLOCK,), tl.float32)
    for item in range(tl.load(starts + bag), tl.load(starts + bag + 1)):
        total = tl.load(table + tl.load(index + item) * width + columns, columns < width, 0) - total
    tl.store(out + bag * width + columns, total, columns < width)


@pytest.mark.parametrize("width", [50, 200])
def test_carried_rows_see_their_terms_in_order(launch, width):
    starts = np.array([0, 0, 1, 4, 8, 13, 9, 32], np.int32)
    table, index = whole_numbers(40, width), whole_numbers(32, low=0, high=40, dtype=np.int64)
    out, want = np.ones((7, width), np.float32), np.zeros((7, width), np.float32)
    launch(fold_bags, (7,), out, table, index, starts, width, ridge.next_power_of_2(width))
    for bag in range(7):
        for item in index[starts[bag] : starts[bag + 1]]:
            want[bag] = table[item] - want[bag]
    np.testing.assert_array_equal(out, want)


@ridge.jit
def sum_middle_axis(out, x, n, depth, width):
    i, total = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.zeros((64, 8), tl.float32)
    for first in range(0, depth, 8):
        r = first + tl.arange(0, 8)[None, :]
        at = i % width + width * r + i // width * width * depth
        total += tl.load(x + at, (i < n) & (r < depth), 0)
    tl.store(out + i, tl.sum(total, 1)[:, None], i < n)


@pytest.mark.parametrize("shape", [(30, 300, 50), (3, 5, 700)])
def test_runs_are_summed_far_down(launch, shape):
    x, out = whole_numbers(*shape), np.zeros(shape[::2], np.float32)
    arguments = sum_middle_axis, (cdiv(out.size, 64),), out, x, out.size, *shape[1:]
    assert launch_changes(launch, "merge-reductions", *arguments)
    np.testing.assert_array_equal(out, x.sum(1))


@ridge.jit
def add_rows(out, x, starts, width, n, IS_FLAT: tl.constexpr):
    if IS_FLAT:
        i = tl.program_id(0) * 128 + tl.arange(0, 128)
        row, column, on = i // width, i % width, i < n
        start = tl.load(starts + row, on, 0)
    else:
        row, column = tl.program_id(0), tl.arange(0, 128)
        i, on = row * width + column, column < width
        start = tl.load(starts + row)
    tl.atomic_add(out + (start + column), tl.load(x + i, on), on)


@pytest.mark.parametrize("is_flat", [False, True])
def test_rows_that_overlap_at_the_borders_between_owners_are_added_once(launch, is_flat):
    size, x = 600_000, whole_numbers(3000, 100)
    borders = size * np.random.default_rng(0).integers(1, 12, 3000) // 12
    starts = (borders + whole_numbers(3000, low=-110, high=10)).astype(np.int32)
    out, want = np.zeros((2, size), np.float32)
    np.add.at(want, starts[:, None] + np.arange(100), 3 * x)
    for _ in range(3):
        grid = (cdiv(x.size, 128) if is_flat else 3000,)
        launch(add_rows, grid, out, x, starts, 100, x.size, is_flat)
    np.testing.assert_array_equal(out, want)


@ridge.jit
def add_pairs(out, x, y):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) + tl.load(y + i))


def test_a_sum_of_bfloats_keeps_nan_whatever_its_bits(launch):
    bits = np.resize(
        np.array([0x7FFF, 0xFFFF, 0x7F81, 0x7F80, 0xFF80, 0x7F7F, 0x3F81], np.uint16), 64
    )
    x, y = bits.view(ml_dtypes.bfloat16), np.sort(bits).view(ml_dtypes.bfloat16)
    out = np.zeros_like(x)
    launch(add_pairs, (1,), out, x, y)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(out.astype(np.float32), (x + y).astype(np.float32))


@ridge.jit
def guarded_sums(x, lengths, out):
    row, i = tl.program_id(0), tl.arange(0, 256)
    n = tl.minimum(tl.maximum(tl.load(lengths + row), 1), 256)
    terms = tl.where(i < n, tl.load(x + row * 256 + i) // 5 % 11, 0)
    tl.store(out + 2 * row, tl.sum(tl.where(i < n, terms * terms, 0)))
    tl.store(out + 2 * row + 1, tl.sum(terms) + tl.max(tl.load(x + row * 256 + i)))


@pytest.mark.parametrize("off", [[], ["fuse"]])
def test_a_guarded_tile_that_is_stored_is_whole(launch, off):
    x, out = whole_numbers(32, 256, low=1, high=100, dtype=np.int32), np.zeros((32, 2), np.int32)
    lengths = 256 - np.arange(32, dtype=np.int32) * 37 % 256
    launch(guarded_sums, (32,), x, lengths, out, disabled_optimisations=off)
    terms = x // 5 % 11 * (np.arange(256) < lengths[:, None])
    np.testing.assert_array_equal(out.T, [(terms * terms).sum(1), terms.sum(1) + x.max(1)])


@ridge.jit
def store_if(x, IS_ON: tl.constexpr):
    if IS_ON:
        tl.store(x + tl.program_id(0), 1.0)


@pytest.mark.parametrize("is_on", [False, True])
def test_a_kernel_may_specialise_to_nothing(launch, is_on):
    x = np.zeros(4, np.float32)
    launch(store_if, (4,), x, is_on)
    np.testing.assert_array_equal(x, is_on)


@ridge.jit
def extreme(a, b, IS_MAX: tl.constexpr):
    wins = a > b if IS_MAX else a < b
    return tl.where(wins | (a != a) if a.dtype.is_floating() else wins, a, b)


@ridge.jit
def larger(a, b):
    return extreme(a, b, True)


@ridge.jit
def smaller(a, b):
    return extreme(a, b, False)


@ridge.jit
def spelled_extremes(out, x, n, IS_MAX: tl.constexpr):
    best = tl.full((8,), -100 if IS_MAX else 100, x.dtype.element_ty)
    for first in range(0, n, 8):
        i = first + tl.arange(0, 8)
        own = tl.load(x + tl.program_id(0) * n + i, i < n)
        best = tl.where(i < n, extreme(best, own, IS_MAX), best)
    tl.store(out + tl.program_id(0), tl.reduce(best, 0, larger if IS_MAX else smaller))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("is_max", [True, False])
def test_extremes_that_are_spelled_with_where_are_merged_and_keep_nan(launch, dtype, is_max):
    x, out = whole_numbers(70, 70, low=-99, high=99, dtype=dtype), np.zeros(70, dtype)
    if dtype == np.float32:
        x[::3, ::3][np.diag_indices(24)] = np.nan
    assert launch_changes(launch, "merge-reductions", spelled_extremes, (70,), out, x, 70, is_max)
    np.testing.assert_array_equal(out, x.max(1) if is_max else x.min(1))


@ridge.jit
def show_running_minima(out, x, n):
    i = tl.arange(0, 64)
    best = tl.load(out + i)
    for row in range(n):
        tl.store(out + row * 64 + i, best)
        best = smaller(best, tl.load(x + row * 64 + i).to(tl.float32))
    tl.store(out + n * 64, tl.reduce(best, 0, smaller))


def test_a_running_extreme_that_is_stored_keeps_the_sign_of_its_zeros(launch):
    out = np.full((4, 64), -0.0, np.float32)
    launch(show_running_minima, (1,), out, np.zeros((3, 64), np.int32), 3)
    assert np.signbit(out[0]).all() and not np.signbit(out[1:3]).any()


@ridge.jit
def reduce_columns(out, x, height, OTHER: tl.constexpr):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 64)
    tile = tl.load(x + rows * 64 + columns[None, :], rows < height, OTHER)
    tl.store(
        out + columns, tl.sum(tile, 0) if x.dtype.element_ty.is_floating() else tl.max(tile, 0)
    )


@pytest.mark.parametrize("height", [0, 11, 32])
@pytest.mark.parametrize(("dtype", "other"), [(np.float32, 0), (np.float32, 2), (np.uint8, 200)])
def test_rows_of_padding_count_in_a_reduction_across_rows(launch, height, dtype, other):
    x = whole_numbers(32, 64, low=0, high=210, dtype=dtype)
    out = np.ones(64, np.float32)
    launch(reduce_columns, (1,), out, x, height, other)
    x[height:] = other
    np.testing.assert_array_equal(out, x.sum(0) if dtype == np.float32 else x.max(0))


@ridge.jit
def seat_one(seats, counts, index, n):
    i = tl.program_id(0)
    if i >= n:
        return
    table = tl.program_id(1) * 8 + tl.load(index + i)
    tl.store(seats + tl.program_id(1) * n + i, tl.atomic_add(counts + table, 1))


def test_programs_without_tiles_run_as_one_and_each_takes_effect_once(launch):
    index = whole_numbers(2500, low=0, high=8, dtype=np.int32)
    seats, counts = np.zeros((2, 2500), np.int32), np.zeros((2, 8), np.int32)
    kernel = launch(seat_one, (2600, 2), seats, counts, index, 2500)
    assert " x i32>" in kernel.asm["llvm"]
    for own_seats, own_counts in zip(seats, counts, strict=True):
        np.testing.assert_array_equal(own_counts, np.bincount(index))
        for table, count in enumerate(own_counts):
            np.testing.assert_array_equal(np.sort(own_seats[index == table]), np.arange(count))
