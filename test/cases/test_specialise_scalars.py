"""Code specialised for an argument of 1, a multiple of 16 or an int32 is never reused for a value
that is not.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def strided(x, out, n, stride, add, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + i * tl.cast(stride, tl.int64), mask=i < n, other=0)
    left = n  # a run-time variable even when n is specialised to the constant 1
    halvings = 0
    while left > 0:
        left = left // 2
        halvings += 1
    tl.store(out + i, v + add + halvings, mask=i < n)


def test_specialise_scalars(launch):
    x = np.arange(1024, dtype=np.int32) * 3
    for n, stride, add in (
        (32, 1, 1),
        (33, 1, 1),
        (32, 2, 1),
        (1, 1, 16),
        (0, 16, 0),
        (48, 16, 0),
        (47, 17, -1),
        (16, 0, 1 << 31),
        (16, 0, 5),
        (17, 1, -(1 << 40)),
    ):
        out = np.full(128, -7, np.int64)
        launch(strided, (1,), x, out, n, stride, add, BLOCK=128, num_warps=1)
        want = np.full(128, -7, np.int64)
        want[:n] = x[np.arange(n) * stride].astype(np.int64) + add + n.bit_length()
        np.testing.assert_array_equal(out, want, err_msg=f"n={n} stride={stride} add={add}")
