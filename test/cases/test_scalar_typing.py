"""A float argument is an fp32 value, not a weak literal, and a loop counter is an int32 that
divides as in C.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def typed(ph, scaled, quotients, scale, lo, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(scaled + i, tl.load(ph + i) * scale)  # fp16 * fp32 is fp32, so this does not overflow
    for k in range(lo, 4):
        tl.store(quotients + (k - lo), k // 2)


def test_scalar_typing(launch):
    h = np.arange(100, 132).astype(np.float16)
    scaled, quotients = np.zeros(32, np.float32), np.zeros(9, np.int32)
    launch(typed, (1,), h, scaled, quotients, 1000.5, -5, N=32)
    np.testing.assert_array_equal(scaled, h.astype(np.float64) * 1000.5)
    np.testing.assert_array_equal(quotients, np.trunc(np.arange(-5, 4) / 2))
