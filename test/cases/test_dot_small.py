"""A dot smaller than one tensor-core tile (M or N down to 1), or with more warps than tiles, is
still exact; so is a batched one.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def product(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m = tl.arange(0, M)[:, None]
    n = tl.arange(0, N)[None, :]
    k = tl.arange(0, K)
    d = tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * N + n))
    tl.store(c + m * N + n, d + tl.sum(d))  # counts every output once, padding and replicas never


@ridge.jit
def batched(a, b, c, B: tl.constexpr, S: tl.constexpr):
    s = tl.arange(0, S)
    at = tl.arange(0, B)[:, None, None] * S * S + s[None, :, None] * S + s[None, None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


def test_dot_small(launch):
    rng = np.random.default_rng(23)
    for dtype, M, N, K, warps in (
        (np.float16, 16, 16, 16, 8),
        (np.float16, 1, 32, 16, 4),
        (np.float16, 32, 1, 32, 2),
        (np.float32, 4, 2, 16, 4),
        (np.float16, 8, 8, 64, 1),
    ):
        a, b = rng.integers(-4, 5, (M, K)), rng.integers(-4, 5, (K, N))
        c = np.zeros((M, N), np.float32)
        launch(product, (1,), a.astype(dtype), b.astype(dtype), c, M=M, N=N, K=K, num_warps=warps)
        np.testing.assert_array_equal(c, a @ b + (a @ b).sum())
    a, b = rng.integers(-4, 5, (2, 2, 16, 16))
    c = np.zeros((2, 16, 16), np.float32)
    launch(batched, (1,), a.astype(np.float16), b.astype(np.float16), c, B=2, S=16)
    np.testing.assert_array_equal(c, a @ b)
