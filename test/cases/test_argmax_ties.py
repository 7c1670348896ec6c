"""argmax and argmin return the lowest index among equal values, across lanes and warps, infinities
included.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def extremes(x, row_val, row_idx, col_idx, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    c = tl.arange(0, C)
    v = tl.load(x + r[:, None] * C + c[None, :])
    best, where = tl.max(v, axis=1, return_indices=True)
    tl.store(row_val + r, best)
    tl.store(row_idx + r, where)
    tl.store(col_idx + c, tl.argmin(v, axis=0))


def test_argmax_ties(launch):
    rng = np.random.default_rng(6)
    x = rng.integers(-2, 2, (4, 256)).astype(np.float32)
    x[3] = -np.inf
    x[1, [131, 70, 255]] = np.inf
    x[2, [200, 33, 34]] = 5
    for warps, data in ((1, x), (4, x), (8, -x)):
        val, row, col = (
            np.zeros(4, np.float32),
            np.full(4, -1, np.int32),
            np.full(256, -1, np.int32),
        )
        launch(extremes, (1,), data, val, row, col, R=4, C=256, num_warps=warps)
        np.testing.assert_array_equal(val, data.max(1))
        np.testing.assert_array_equal(row, data.argmax(1))
        np.testing.assert_array_equal(col, data.argmin(0))
