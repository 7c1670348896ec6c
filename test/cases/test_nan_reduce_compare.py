"""max and min reductions skip NaN, sums keep it, and only != is true when an operand is NaN."""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def probe(x, y, reduced, flags, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    at = r[:, None] * C + tl.arange(0, C)[None, :]
    a = tl.load(x + at)
    b = tl.load(y + at)
    tl.store(reduced + r, tl.max(a, axis=1))
    tl.store(reduced + R + r, tl.min(a, axis=1))
    tl.store(reduced + 2 * R + r, tl.sum(a * 0.0, axis=1))  # x * 0 is not 0
    bits = (a < b).to(tl.int32) + 2 * (a >= b).to(tl.int32) + 4 * (~(a < b)).to(tl.int32)
    bits += 8 * (a == a).to(tl.int32) + 16 * (a != b).to(tl.int32) + 32 * a.to(tl.int1).to(tl.int32)
    tl.store(flags + at, bits)


def test_nan_reduce_compare(launch):
    rng = np.random.default_rng(7)
    x = rng.integers(-9, 9, (8, 64)).astype(np.float32)
    y = rng.integers(-9, 9, (8, 64)).astype(np.float32)
    x[0, 0] = x[1, 63] = x[2, 32] = y[5, ::3] = np.nan
    x[3] = np.nan  # an all-NaN row stays NaN: the reduction has no -inf seed
    x[4, 1:] = np.nan
    reduced, flags = np.zeros((3, 8), np.float32), np.zeros((8, 64), np.int32)
    launch(probe, (1,), x, y, reduced, flags, R=8, C=64)
    np.testing.assert_array_equal(
        reduced, [np.fmax.reduce(x, 1), np.fmin.reduce(x, 1), (x * 0).sum(1)]
    )
    want = (x < y) + 2 * (x >= y) + 4 * ~(x < y) + 8 * (x == x) + 16 * (x != y) + 32 * (x != 0)
    np.testing.assert_array_equal(flags, want)
