"""Roundabout spellings, as generated kernels have them, and near misses of those."""

import itertools

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


def whole_numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def is_simplified(launch, kernel, out, *arguments):
    plain = launch(kernel, (1,), out.copy(), *arguments, disabled_optimisations=["simplify"])
    return launch(kernel, (1,), out, *arguments).asm["llvm"] != plain.asm["llvm"]


@ridge.jit
def compare(a, b, HOW: tl.constexpr):
    if HOW == "less":
        holds = a < b
    elif HOW == "less_equal":
        holds = a <= b
    elif HOW == "greater":
        holds = a > b
    else:
        holds = a >= b
    return holds


@ridge.jit
def choose_by_products(out, x, FIRST: tl.constexpr, SECOND: tl.constexpr):
    i = tl.arange(0, 64)
    a, b = tl.load(x + i), tl.load(x + 64 + i)
    tl.store(out + i, a * compare(a, b, FIRST) + compare(b, a, SECOND) * b)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_products_with_comparisons_keep_their_ties(launch, dtype):
    x, out = whole_numbers(2, 64, dtype=dtype), np.zeros(64, dtype)
    for first, second in itertools.product(
        ["less", "less_equal", "greater", "greater_equal"], repeat=2
    ):
        launch(choose_by_products, (1,), out, x, first, second)
        a, b = x
        want = a * getattr(np, first)(a, b) + b * getattr(np, second)(b, a)
        np.testing.assert_array_equal(out, want, f"{first}, {second}")


@ridge.jit
def compare_widely(out, x):
    i = tl.arange(0, 32)
    rows, columns = tl.load(x + i).to(tl.int64), tl.load(x + 32 + i).to(tl.int64)
    signed = rows[:, None] < columns[None, :]
    unsigned = rows[:, None].to(tl.uint64) < columns[None, :].to(tl.uint64)
    tl.store(out + i[:, None] * 32 + i[None, :], signed + 2 * unsigned.to(tl.int32))


def test_extended_integers_compare_as_in_64_bits(launch):
    x, out = whole_numbers(2, 32, dtype=np.int32) * 700_000_000, np.zeros((32, 32), np.int32)
    assert is_simplified(launch, compare_widely, out, x)
    signed, unsigned = (np.less.outer(*x.astype(dtype)) for dtype in (np.int64, np.uint64))
    np.testing.assert_array_equal(out, signed + 2 * unsigned)


@ridge.jit
def run_means(out, x, n):
    i, mean, count = tl.arange(0, 64), tl.full((64,), 9.0, tl.float32), 0.0
    for row in range(n):
        values = tl.load(x + row * 64 + i)
        if row == 0:
            mean, count = values, 1.0
        else:
            count += 1
            mean += (values - mean) * (1 / count)
    tl.store(out + i, mean)


@pytest.mark.parametrize("rows", [0, 2, 7])
def test_a_light_branch_takes_the_right_side(launch, rows):
    x, out = whole_numbers(7, 64), np.zeros(64, np.float32)
    launch(run_means, (1,), out, x, rows)
    np.testing.assert_allclose(out, x[:rows].mean(0) if rows else 9, atol=1e-6)


@ridge.jit
def add_or_negate(out, x, flag):
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    if flag > 0:
        values += float("nan")
    else:
        values = -values
    tl.store(out + i, values)


def test_the_side_that_is_not_taken_leaves_no_trace(launch):
    x, out = whole_numbers(64), np.zeros(64, np.float32)
    assert is_simplified(launch, add_or_negate, out, x, -5)
    np.testing.assert_array_equal(out, -x)


@ridge.jit
def reduce_two_axes(out, x, n, SHAPE: tl.constexpr):
    i = tl.arange(0, 4)[:, None, None] * 8 + tl.arange(0, 8)[None, :, None]
    columns = tl.arange(0, 16)[None, None, :]
    values = tl.load(x + i * n + columns, columns < n, -1)
    rows = tl.arange(0, SHAPE[0])
    tl.store(out + rows, tl.sum(tl.reshape(values + 1, SHAPE), 1))
    tl.store(out + SHAPE[0] + rows, tl.argmax(tl.reshape(values, SHAPE), 1))


@pytest.mark.parametrize("shape", [(4, 128), (8, 64), (2, 256)])
def test_a_reduction_through_a_reshape_takes_the_right_elements(launch, shape):
    x, out = whole_numbers(32, 13), np.zeros((2, shape[0]), np.float32)
    assert is_simplified(launch, reduce_two_axes, out, x, 13, shape) == (shape[0] == 4)
    padded = np.pad(x, [(0, 0), (0, 3)], constant_values=-1).reshape(shape)
    np.testing.assert_array_equal(out, [(padded + 1).sum(1), padded.argmax(1)])


@ridge.jit
def sum_under_two_masks(out, x, n, START: tl.constexpr, OTHER: tl.constexpr):
    i = tl.arange(0, 64)
    total = tl.full((64,), 1, tl.float32) * START
    for first in range(0, n, 64):
        on = first + i < n
        total = tl.where(on, total + tl.load(x + first + i, on & (i % 3 > 0), OTHER), total)
    tl.store(out + i, total)


@pytest.mark.parametrize(("start", "other"), [(0.0, 0.0), (-0.0, 0.0), (0.0, 2.0), (-0.0, -0.0)])
@pytest.mark.parametrize("n", [40, 150])
def test_a_guarded_sum_adds_what_a_stricter_load_gives(launch, start, other, n):
    x, out = whole_numbers(n), np.zeros(64, np.float32)
    launch(sum_under_two_masks, (1,), out, x, n, start, other)
    want = np.full(64, start, np.float32)
    for i in range(n):
        want[i % 64] += x[i] if i % 64 % 3 else other
    np.testing.assert_array_equal(out.view(np.int32), want.view(np.int32))


@ridge.jit
def split_channels(out, x, n, CHANNELS: tl.constexpr):
    channel, pixel = tl.arange(0, 4)[:, None], tl.arange(0, 128)[None, :]
    mask = (channel < CHANNELS) & (pixel < n)
    tl.store(out + channel * n + pixel, tl.load(x + pixel * CHANNELS + channel, mask), mask)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_interleaved_channels_become_planes(launch, dtype, channels):
    x, out = whole_numbers(101, channels, dtype=dtype), np.zeros((channels, 101), dtype)
    launch(split_channels, (1,), out, x, 101, channels)
    np.testing.assert_array_equal(out, x.T)


@ridge.jit
def filter_image(out, x, w, side, FIRST: tl.constexpr, END: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
    columns, total = tl.arange(0, 32)[None, :], tl.zeros((8, 32), tl.float32)
    for down in range(FIRST, END, STEP):
        for right in range(FIRST, END, STEP):
            y, z = rows + down, columns + right
            pixels = tl.load(x + (y * side + z), (y >= 0) & (y < side) & (z >= 0) & (z < side), 0)
            total += pixels * tl.load(w)
            w += 1
    tl.store(out + rows * side + columns, total, (rows < side) & (columns < side))


@pytest.mark.parametrize("taps", [(-1, 2, 1), (-2, 3, 1), (-2, 3, 2), (1, -2, -1), (1, 1, 1)])
def test_the_taps_of_a_filter_keep_their_order(launch, taps):
    x, w, out = whole_numbers(21, 21), whole_numbers(25), np.zeros((21, 21), np.float32)
    launch(filter_image, (3,), out, x, w, 21, *taps)
    padded, want = np.pad(x, 2), np.zeros_like(x)
    for weight, (down, right) in zip(w, itertools.product(range(*taps), repeat=2), strict=False):
        want += weight * padded[2 + down :, 2 + right :][:21, :21]
    np.testing.assert_array_equal(out, want)


def test_the_taps_of_a_filter_share_their_prefetches(launch):
    x, w, out = whole_numbers(21, 21), whole_numbers(9), np.zeros((21, 21), np.float32)
    one, nine = (launch(filter_image, (3,), out, x, w, 21, -1, end, 1) for end in (0, 2))
    assert 0 < nine.asm["llvm"].count("prefetch") < 3 * one.asm["llvm"].count("prefetch")


@ridge.jit
def scale_records(out, x, scales, shifts, n, WIDTH: tl.constexpr):
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, WIDTH)[None, :]
    at, mask = rows * WIDTH + columns, (rows >= 3) & (rows < n)
    values = tl.load(x + at, mask & (columns != 1), 7)
    tl.store(x + at, tl.full((64, WIDTH), 5, values.dtype), mask)
    values = values * tl.load(scales + rows, mask) + tl.load(shifts + columns)
    tl.store(out + at, values + tl.cumsum(values, 1), mask & (values != 2))


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 2), (np.float32, 8), (np.int16, 16)])
def test_short_rows_without_gaps_are_stored_as_one(launch, dtype, width):
    x, scales, shifts = (whole_numbers(*s, dtype=dtype) for s in [(150, width), (150, 1), (width,)])
    values = np.where(np.arange(width) == 1, 7, x) * scales + shifts
    want = np.where(values != 2, values + values.cumsum(1), 0)
    want[:3], code = 0, set()
    for off in [], ["flatten-pairs"]:
        out, source = np.zeros_like(x), x.copy()
        arguments = out, source, scales, shifts, 150, width
        code.add(launch(scale_records, (3,), *arguments, disabled_optimisations=off).asm["llvm"])
        np.testing.assert_array_equal(out, want)
        np.testing.assert_array_equal(source, np.where(np.arange(150)[:, None] < 3, x, 5))
    assert len(code) == 2


@ridge.jit
def copy_strided(out, x, stride):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.load(x + i * stride))


@pytest.mark.parametrize("stride", [0, 16, 3])
def test_a_stride_that_is_given_at_run_time_may_be_zero(launch, stride):
    x, out = whole_numbers(2048) + 4, np.zeros(128, np.float32)
    launch(copy_strided, (1,), out, x, stride)
    np.testing.assert_array_equal(out, x[np.arange(128) * stride])
