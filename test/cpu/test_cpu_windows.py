"""Dots whose operands are windows of an image, as in a convolution."""

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])
IMAGES, CHANNELS, FILTERS = 3, 5, 41


@ridge.jit
def convolve(out, x, w, images, channels, side, filters, step, out_side, BY_TAPS: tl.constexpr):
    """Images have their channels first. K counts a filter's elements in one of two orders."""
    m = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    n = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    image, p, q = m // out_side // out_side, m // out_side % out_side, m % out_side
    acc = tl.zeros((64, 32), tl.float32)
    for first in range(0, 9 * 16 if BY_TAPS else 9 * channels, 16):
        k = first + tl.arange(0, 16)
        channel, tap = (tl.arange(0, 16), first // 16 + 0 * k) if BY_TAPS else (k // 9, k % 9)
        row, column = p * step + tap[None, :] // 3 - 1, q * step + tap[None, :] % 3 - 1
        inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
        inside &= (image < images) & (channel[None, :] < channels)
        at = ((image * channels + channel[None, :]) * side + row) * side + column
        place = (channel * 9 + tap if BY_TAPS else k)[:, None]
        weights = tl.load(w + n * channels * 9 + place, (n < filters) & (place < 9 * channels), 0)
        acc += tl.dot(tl.load(x + at, inside, 0), weights)
    at = ((image * filters + n) * out_side + p) * out_side + q
    tl.store(out + at, acc, (image < images) & (n < filters))


@pytest.mark.parametrize("by_taps", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_windows_in_runs_of_every_length_and_step(launch, dtype, by_taps):
    rng = np.random.default_rng(0)
    for side, step in (21, 1), (3, 1), (37, 2), (9, 2), (19, 3):
        x = rng.integers(-4, 5, (IMAGES, CHANNELS, side, side))
        w = rng.integers(-4, 5, (FILTERS, CHANNELS, 3, 3))
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        want = np.einsum("icpqrs,fcrs->ifpq", windows[:, :, ::step, ::step], w)
        out, grid = np.zeros(want.shape, np.float32), (ridge.cdiv(want[:, 0].size, 64), 2)
        sizes = IMAGES, CHANNELS, side, FILTERS, step, want.shape[-1]
        launch(convolve, grid, out, x.astype(dtype), w.astype(dtype), *sizes, by_taps)
        np.testing.assert_array_equal(out, want)


@ridge.jit
def copy_by_dot(out, x, identity, first, side, least, most):
    """Each element's offset is `first + j + i` in 32 bits, with a gap after each `side` columns."""
    i, j = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    at = (first + j // side * (side + 3) + j % side) + i * 1024 * 1024 * 128 + i
    tile = tl.load(x + at, (at >= least) & (at <= most), 0)
    tl.store(out + i * 32 + j, tl.dot(tl.load(identity + i * 32 + j), tile))


@pytest.mark.parametrize(("least", "most"), [(0, 99), (50, 20), (30, 30)])
def test_offsets_may_wrap_where_the_mask_hides_them(launch, least, most):
    x, identity = np.arange(1, 101, dtype=np.float32), np.eye(32, dtype=np.float32)
    i, j = np.ogrid[:32, :32]
    for first in 5, 5 - (7 << 27), 2**31 - 9:
        at = (first + j // 10 * 13 + j % 10 + (i << 27) + i).astype(np.int32)
        out = np.ones((32, 32), np.float32)
        launch(copy_by_dot, (1,), out, x, identity, first, 10, least, most)
        np.testing.assert_array_equal(out, np.where((at >= least) & (at <= most), at + 1, 0))
