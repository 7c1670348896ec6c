"""A masked-off lane yields `other` (scalar or tensor, cast to the element type) and never touches
its address.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def pick(src, idx, fallback, out, n_cols, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)[:, None]
    c = tl.arange(0, C)[None, :]
    row = tl.load(idx + r)  # a negative entry means "no row" and points far outside src
    at = src + row * C + c
    tile = r * C + c
    tl.store(out + tile, tl.load(at, mask=(row >= 0) & (c < n_cols), other=tl.load(fallback + c)))
    tl.store(out + R * C + tile, tl.load(at, mask=row >= 0, other=-3))
    tl.store(
        out + 2 * R * C + tile, tl.load(at, mask=(row >= 0) & (c % 3 == 1), other=float("-inf"))
    )
    first = tl.load(idx)
    tl.store(out + 3 * R * C, tl.load(src + first * C, mask=first >= 0, other=9.5))


def test_mask_other(launch):
    rng = np.random.default_rng(1)
    idx = np.array([-(1 << 25), 4, 0, -(1 << 24), 2, 2, -1, 1], np.int32)
    live = (idx >= 0)[:, None]
    c = np.arange(16)
    for dtype, n_cols in ((np.float16, 11), (np.float32, 16), (np.float16, 1)):
        src = rng.standard_normal((5, 16)).astype(dtype)
        fallback = np.arange(100, 116, dtype=np.float32)
        out = np.zeros(3 * 128 + 1, np.float32)
        launch(pick, (1,), src, idx, fallback, out, n_cols, R=8, C=16)
        rows = src[np.maximum(idx, 0)]
        got = out[:-1].reshape(3, 8, 16)
        np.testing.assert_array_equal(got[0], np.where(live & (c < n_cols), rows, fallback))
        np.testing.assert_array_equal(got[1], np.where(live, rows, -3))
        np.testing.assert_array_equal(got[2], np.where(live & (c % 3 == 1), rows, -np.inf))
        assert out[-1] == 9.5
