"""Transposed operands, one tile used on both sides, and a dot result reused as either operand all
give the exact product.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def products(at_ptr, bt_ptr, c, gram, right, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m = tl.arange(0, M)
    n = tl.arange(0, N)
    k = tl.arange(0, K)
    a_t = tl.load(at_ptr + k[:, None] * M + m[None, :])
    b_t = tl.load(bt_ptr + n[:, None] * K + k[None, :])
    d = tl.dot(tl.trans(a_t), tl.trans(b_t))
    tl.store(c + n[:, None] * M + m[None, :], tl.trans(d))
    tl.store(gram + k[:, None] * K + k[None, :], tl.dot(a_t, tl.trans(a_t)))
    e = d.to(a_t.dtype)
    tl.store(right + n[:, None] * N + n[None, :], tl.dot(tl.trans(e), e))


def test_dot_transposed(launch):
    rng = np.random.default_rng(24)
    for dtype, M, N, K, warps in ((np.float16, 32, 16, 64, 4), (np.float32, 16, 32, 16, 2)):
        a, b = rng.integers(-3, 4, (M, K)), rng.integers(-3, 4, (K, N))
        c, gram, right = (np.zeros(s, np.float32) for s in ((N, M), (K, K), (N, N)))
        launch(
            products,
            (1,),
            a.T.astype(dtype, order="C"),
            b.T.astype(dtype, order="C"),
            c,
            gram,
            right,
            M=M,
            N=N,
            K=K,
            num_warps=warps,
        )
        d = a @ b
        np.testing.assert_array_equal(c, d.T)
        np.testing.assert_array_equal(gram, a.T @ a)
        np.testing.assert_array_equal(right, d.T @ d)
