"""An int8 dot is signed, accumulates exactly in int32 beyond 2**24, and can
feed a second int8 dot.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def quantised(a, b, w, first, second, K, M: tl.constexpr, S: tl.constexpr):
    m = tl.arange(0, M)[:, None]
    s = tl.arange(0, S)
    acc = tl.load(first + m * S + s[None, :])
    for start in range(0, K, S):
        k = start + s
        x = tl.load(a + m * K + k[None, :], mask=k[None, :] < K, other=0)
        y = tl.load(b + k[:, None] * S + s[None, :], mask=k[:, None] < K, other=0)
        acc = tl.dot(x, y, acc, out_dtype=tl.int32)
    tl.store(first + m * S + s[None, :], acc)
    narrow = (acc >> 3).to(tl.int8)
    tl.store(second + m * S + s[None, :], tl.dot(narrow, tl.load(w + s[:, None] * S + s[None, :])))


def test_dot_int8(launch):
    rng = np.random.default_rng(33)
    for K, warps in ((80, 4), (35, 1)):
        a, b, w = (rng.integers(-128, 128, s) for s in ((16, K), (K, 32), (32, 32)))
        a[0] = b[:, 0] = -128
        start = rng.integers(-(1 << 30), 1 << 30, (16, 32))
        first, second = start.astype(np.int32), np.zeros((16, 32), np.int32)
        launch(
            quantised,
            (1,),
            a.astype(np.int8),
            b.astype(np.int8),
            w.astype(np.int8),
            first,
            second,
            K,
            M=16,
            S=32,
            num_warps=warps,
        )
        want = start + a @ b
        np.testing.assert_array_equal(first, want)
        np.testing.assert_array_equal(second, (want >> 3).astype(np.int8) @ w)
