"""tl.maximum and tl.minimum return the non-NaN operand on either side, unless asked to propagate
NaN.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def pairs(x, y, out, N: tl.constexpr):
    i = tl.arange(0, N)
    a = tl.load(x + i)
    b = tl.load(y + i)
    tl.store(out + i, tl.maximum(a, b))
    tl.store(out + N + i, tl.minimum(a, b))
    tl.store(out + 2 * N + i, tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL))
    tl.store(out + 3 * N + i, tl.where(a > b, a, b))  # not the same operation as either maximum


def test_nan_maximum(launch):
    for dtype in (np.float32, np.float16):
        v = np.array([np.nan, -np.inf, 1.5, np.inf], dtype)
        x, y = np.repeat(v, 4), np.tile(v, 4)
        out = np.zeros((4, 16), dtype)
        launch(pairs, (1,), x, y, out, N=16)
        np.testing.assert_array_equal(
            out, [np.fmax(x, y), np.fmin(x, y), np.maximum(x, y), np.where(x > y, x, y)]
        )
