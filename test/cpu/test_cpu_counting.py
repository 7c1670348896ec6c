"""Atomics on tiles, which the CPU runs as vector code under locks, and histograms."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


@ridge.jit
def update(out, x, rows, n, KIND: tl.constexpr, SPREAD: tl.constexpr):
    row, columns = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None], tl.arange(0, 128)[None, :]
    at = out + tl.load(rows + row) * n + columns // SPREAD
    getattr(tl, f"atomic_{KIND}")(at, tl.load(x + row * n + columns, columns < n), columns < n)


@pytest.mark.parametrize("spread", [1, 3])
@pytest.mark.parametrize(
    ("kind", "function", "dtype"),
    [
        ("add", np.add, np.float32),
        ("add", np.add, ml_dtypes.bfloat16),
        ("min", np.minimum, np.uint32),
        ("max", np.maximum, np.float32),
        ("min", np.minimum, np.float64),
        ("xor", np.bitwise_xor, np.int64),
    ],
)
def test_each_element_is_applied_once(launch, kind, function, dtype, spread):
    rng = np.random.default_rng(0)
    x, rows = rng.integers(-2, 3, (64, 101)).astype(dtype), rng.integers(0, 13, 64, np.int32)
    out = rng.integers(-3, 4, (13, 101)).astype(dtype)
    want = out.copy()
    function.at(want, (rows[:, None], np.arange(101) // spread), x)
    compiled = launch(update, (16,), out, x, rows, 101, kind, spread)
    np.testing.assert_array_equal(out, want)
    assert "lock\t" not in compiled.asm["asm"]


@ridge.jit
def add_ones(out, FORM: tl.constexpr):
    i = tl.arange(0, 2048)
    if FORM == "row":
        tl.atomic_add(out + i, 1)
    elif FORM == "scattered":
        tl.atomic_add(out + i * 5 % 2048, 1)
    elif FORM == "system":
        tl.atomic_add(out + i, 1, scope="sys")
    else:
        for place in range(2048):
            tl.atomic_add(out + place, 1)


def test_no_update_is_lost_between_launches_that_add_in_different_ways(device):
    out, forms = np.zeros(2048, np.int32), ["row", "scattered", "system", "scalar"]

    def add(form):
        for _ in range(20):
            add_ones[(50,)](out, form)

    for form in forms:
        add_ones.warmup(out, form, grid=(1,))
    with ThreadPoolExecutor(len(forms)) as threads:
        list(threads.map(add, forms))
    assert (out == 4000).all()


@ridge.jit
def tally(out, x, index, KIND: tl.constexpr, FORM: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    if FORM == "scalar":
        i = tl.program_id(0) * 64
    at = tl.load(index + tl.program_id(0) * 64) + i % 64 if FORM == "row" else tl.load(index + i)
    getattr(tl, f"atomic_{KIND}")(out + at, tl.load(x + i))


@pytest.mark.parametrize("form", ["scalar", "row", "scattered"])
@pytest.mark.parametrize(
    ("kind", "function", "dtype"),
    [
        ("add", np.add, np.float32),
        ("max", np.maximum, np.float32),
        ("and", np.bitwise_and, np.int64),
    ],
)
def test_private_copies_keep_updates_that_leave_their_array(device, kind, function, dtype, form):
    """The kernel is given a slice, and some programs reach the rest of its allocation."""
    rng = np.random.default_rng(0)
    x, index = rng.integers(-9, 3, (512, 64)).astype(dtype), rng.integers(0, 36, (512, 64))
    index[::50] += rng.integers(-500, 500, (11, 1))
    whole = -rng.integers(0, 9, 1200).astype(dtype)
    want, at = whole.copy(), index[:, :1] + np.arange(64) if form == "row" else index
    used = np.s_[:, :1] if form == "scalar" else np.s_[:]
    function.at(want, 503 + at[used], x[used])
    tally[(512,)](whole[503:603], x, index, kind, form)
    np.testing.assert_array_equal(whole, want)


@ridge.jit
def draw_tickets(tickets, counters, queues):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(tickets + i, tl.atomic_add(counters + tl.load(queues + i), 1))


def test_each_ticket_is_drawn_once(launch):
    queues = np.random.default_rng(0).integers(0, 5, 1 << 17, np.int32)
    tickets, counters = np.empty_like(queues), np.zeros(5, np.int32)
    launch(draw_tickets, (1 << 10,), tickets, counters, queues)
    for queue, drawn in enumerate(counters):
        np.testing.assert_array_equal(np.sort(tickets[queues == queue]), np.arange(drawn))


@ridge.jit
def add_and_watch(out, same, seen):
    own = tl.program_id(0)
    tl.atomic_add(out + own, 1)
    tl.store(seen + own, tl.load(same + own))


def test_an_update_shows_at_once_through_another_name_for_its_array(device):
    out, seen = np.zeros((2, 1000), np.int32)
    add_and_watch[(1000,)](out, out, seen)
    assert (seen == 1).all()


@ridge.jit
def count(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + tl.arange(0, BINS), tl.histogram(tl.load(x + i), BINS, mask=i < n))


@pytest.mark.parametrize(
    ("dtype", "bins", "block"),
    [(np.int32, 256, 4096), (np.int64, 16, 4), (np.uint8, 128, 512), (np.int8, 2, 64)],
)
def test_a_histogram_counts_and_leaves_out_what_is_in_no_bin(launch, dtype, bins, block):
    x = np.random.default_rng(0).integers(-2, bins + 2, block).astype(dtype)
    x[0] = np.iinfo(dtype).min + 1
    out, kept = np.full(bins, -1, np.int32), x[:-1][(x[:-1] >= 0) & (x[:-1] < bins)]
    launch(count, (1,), out, x, block - 1, bins, block)
    np.testing.assert_array_equal(out, np.bincount(kept, minlength=bins))


@ridge.jit
def count_few(out, x, n, used, IS_MASKED: tl.constexpr):
    i, bins = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 128)
    counts = tl.histogram(tl.load(x + i, i < n, 0), 128, i < n)
    tl.atomic_add(out + 1 + bins, counts, bins < used if IS_MASKED else None)


@pytest.mark.parametrize("used", [100, 128])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_histogram_of_few_elements_counts_straight_into_its_array(launch, used, dtype):
    x = np.random.default_rng(0).integers(-9, 140, 1000).astype(dtype)
    out = np.zeros(150, np.int32)
    kernel = launch(count_few, (16,), out, x, len(x), used, used < 128)
    assert "histogram" not in kernel.asm["mlir-optimised"]
    np.testing.assert_array_equal(out, np.bincount(x[(x >= 0) & (x < used)] + 1, minlength=150))
