"""Loops whose arithmetic runs under their dots, and whose uniform masks are skipped."""

import re

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_90"])


@ridge.jit
def two_dots(q, k, v, out, sums, begin, end, SHARES: tl.constexpr):
    """Like attention, but exact for small integers."""
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    query = tl.load(q + at)
    acc, total = tl.full((64, 64), 1.0, tl.float32), tl.zeros((64,), tl.float32)
    for start in range(begin, end, 64):
        tile = (start - begin) * 64 + at
        key = tl.load(k + tile)
        weight = tl.clamp(tl.dot(query, key.T), -2.0, 2.0)
        value = key if SHARES else tl.load(v + tile)
        acc = tl.dot(weight.to(value.dtype), value, acc * tl.max(weight, 1)[:, None])
        total += tl.sum(weight, 1)
    tl.store(out + at, acc)
    tl.store(sums + i, total)


def run_two_dots(launch, begin, end, dtype=np.float16, shares=False, **options):
    """Returns the order of commits, branches and waits, each wait as the groups that it leaves."""
    rng = np.random.default_rng(0)
    q, (k, v) = rng.integers(-1, 2, (64, 64)), rng.integers(-1, 2, (2, 6, 64, 64))
    out, sums = np.zeros((64, 64), np.float32), np.ones(64, np.float32)
    arrays = (x.astype(dtype) for x in (q, k, v))
    compiled = launch(two_dots, (1,), *arrays, out, sums, begin, end, shares, **options)
    acc, total = np.ones((64, 64)), np.zeros(64)
    for key, value, _ in zip(k, k if shares else v, range(begin, end, 64), strict=False):
        weight = np.clip(q @ key.T, -2, 2)
        acc, total = acc * weight.max(1)[:, None] + weight @ value, total + weight.sum(1)
    np.testing.assert_array_equal(out, acc)
    np.testing.assert_array_equal(sums, total)
    steps = re.findall(r"(commit)_group.sync|wait_group.sync\S* (\d)|(bra) ", compiled.asm["ptx"])
    return " ".join(map("".join, steps))


@pytest.mark.parametrize("stages, specialises", [(2, False), (3, False), (2, True)])
@pytest.mark.parametrize("off", [[], ["tma"]])
def test_the_second_dot_runs_under_the_next_iteration(launch, stages, specialises, off):
    options = {"num_stages": stages, "specialise_warps": specialises}
    for end in (0, 48, 128, 384):
        waits = run_two_dots(launch, 0, end, disabled_optimisations=off, **options)
        assert sorted(re.findall(r"\d", waits)) == ["0", "0", "0", "1"]


@pytest.mark.parametrize(
    "begin, end", [(-(2**31), 16 - 2**31), (2**31 - 144, 2**31 - 16), (64, 16)]
)
def test_rotated_bounds_do_not_overflow(launch, begin, end):
    assert "1" in run_two_dots(launch, begin, end)


@pytest.mark.parametrize(
    "options", [{"num_stages": 1}, {"disabled_optimisations": ["overlap-dots"]}]
)
def test_loops_that_stay_in_order(launch, options):
    assert run_two_dots(launch, 0, 256, **options).count("commit 0") == 2


@pytest.mark.parametrize("off", [[], ["tma"]])
def test_a_dot_that_shares_its_tile_runs_into_the_next_iteration(launch, off):
    for end in (0, 64, 384):
        options = {"shares": True, "num_stages": 2, "disabled_optimisations": off}
        assert run_two_dots(launch, 0, end, **options).count("commit 0") == 1


@ridge.jit
def from_a_number(a, c, start):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    x = tl.load(a + at)
    tl.store(c + at, tl.dot(x, x, tl.full((64, 64), start, tl.float32)))


def test_a_sum_is_filled_in_ahead_of_its_fence(launch):
    """Otherwise ptxas adds a fence of its own, and says so, which fails the launch's checks."""
    a, c = np.random.default_rng(3).integers(-9, 9, (64, 64)), np.zeros((64, 64), np.float32)
    launch(from_a_number, (1,), a.astype(np.float16), c, 3.0)
    np.testing.assert_array_equal(c, a @ a + 3)


@ridge.jit
def decoded(a, b, c, K):
    i = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        x = tl.load(a + i[:, None] * K + k + i[None, :])
        acc = tl.dot(x, tl.load(b + (k + i[:, None]) * 64 + i[None, :]).to(tl.float16), acc)
    tl.store(c + i[:, None] * 64 + i[None, :], acc)


@pytest.mark.parametrize("stages, specialises", [(1, False), (2, False), (4, False), (2, True)])
def test_weights_are_decoded_under_the_last_dot(launch, stages, specialises):
    a, b = np.random.default_rng(2).integers(-9, 9, (2, 64, 384))
    c = np.zeros((64, 64), np.float32)
    arrays = a.astype(np.float16), b.T.astype(np.int8, order="C"), c
    compiled = launch(
        decoded, (1,), *arrays, 384, num_stages=stages, specialise_warps=specialises, num_warps=8
    )
    np.testing.assert_array_equal(c, a @ b.T)
    if stages > 1:
        order = r"f16x2.*wgmma\.wait_group.*wgmma\.mma_async"
        assert re.search(order, compiled.asm["ptx"], re.DOTALL)


def test_a_stage_that_both_dots_read_is_released_after_the_second(launch):
    assert "1" in run_two_dots(launch, 0, 384, shares=True, specialise_warps=True, num_stages=2)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float32])
def test_other_types(launch, dtype):
    run_two_dots(launch, 0, 256, dtype)


@ridge.jit
def windowed(x, out, shift, width, limit, FORM: tl.constexpr):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    tile = tl.load(x + at)
    rows = 128 + shift + i[:, None]
    for start in range(0, 256, 64):
        columns = shift + start + i[None, :]
        seen = (columns <= rows) & (rows - columns < width) & (columns.to(tl.int64) // 3 < limit)
        score = tl.dot(tile, tl.load(x + at))
        if FORM == "bias":
            score = 2 * score + tl.where(seen, 0.0, -1000.0)
        else:
            score = (
                tl.where(seen, score, -1000.0) if FORM == "keep" else tl.where(~seen, 7.0, score)
            )
        tl.store(out + start * 64 + at, score)


@pytest.mark.parametrize("form", ["keep", "drop", "bias"])
def test_masks_are_skipped_only_where_they_are_uniform(launch, form):
    x = np.random.default_rng(1).integers(-2, 3, (64, 64))
    # The last two shifts make indices wrap within a tile.
    for shift, width, limit in [
        (1, 999, 999),
        (1, 191, 999),
        (1, 127, 43),
        (2, 999, 43),
        (2**31 - 100, 999, 2**31 - 1),
        (2**31 - 150, 999, 2**31 - 1),
    ]:
        out = np.zeros((4, 64, 64), np.float32)
        compiled = launch(windowed, (1,), x.astype(np.float16), out, shift, width, limit, form)
        rows = (128 + shift + np.arange(64)[:, None]).astype(np.int32)
        columns = (shift + np.arange(256).reshape(4, 1, 64)).astype(np.int32)
        seen = (columns <= rows) & (rows - columns < width) & (np.trunc(columns / 3) < limit)
        hidden = {"keep": -1000, "drop": 7, "bias": 2 * x @ x - 1000}[form]
        shown = x @ x * (2 if form == "bias" else 1)
        np.testing.assert_array_equal(out, np.where(seen, shown, hidden))
    ptx = compiled.asm["ptx"]
    off = {"disabled_optimisations": ["skip-masks"]}
    plain = launch(windowed, (1,), x.astype(np.float16), out, shift, width, limit, form, **off)
    assert ptx.count("bra") > plain.asm["ptx"].count("bra")
