"""// and % of a range that starts below zero are neither constant nor contiguous in aligned groups
(Triton 3.6 miscompiles this).
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def lookups(x, by_quotient, by_remainder, N: tl.constexpr):
    i = tl.arange(0, N)
    centred = i - 128
    tl.store(by_quotient + i, tl.load(x + 16 + centred // 16))  # -8, -7, -7, -7, ...
    tl.store(by_remainder + i, tl.load(x + 16 + centred % 16))  # 0, -15, -14, -13, ...


def test_index_negative_div(launch):
    x = np.arange(32, dtype=np.float32) + 1000
    by_quotient, by_remainder = np.zeros(256, np.float32), np.zeros(256, np.float32)
    launch(lookups, (1,), x, by_quotient, by_remainder, N=256, num_warps=1)
    centred = np.arange(-128, 128)
    np.testing.assert_array_equal(by_quotient, x[16 + np.trunc(centred / 16).astype(int)])
    np.testing.assert_array_equal(by_remainder, x[16 + np.fmod(centred, 16)])
