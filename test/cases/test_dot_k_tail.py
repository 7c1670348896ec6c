"""A matmul whose sizes are not multiples of its blocks is exact with odd strides and NaN just
outside every operand.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def matmul(
    a, b, c, M, N, K, am, ak, bk, bn, cm, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa = a + (m % M)[:, None] * am + k[None, :] * ak  # rows wrap around instead of being masked
    pb = b + k[:, None] * bk + (n % N)[None, :] * bn
    acc = tl.zeros([BM, BN], tl.float32)
    for _ in range(tl.cdiv(K, BK)):
        acc = tl.dot(
            tl.load(pa, mask=k[None, :] < K, other=0.0),
            tl.load(pb, mask=k[:, None] < K, other=0.0),
            acc,
        )
        pa += BK * ak
        pb += BK * bk
        k += BK  # the mask's index is carried too
    tl.store(c + m[:, None] * cm + n[None, :], acc, mask=(m < M)[:, None] & (n < N)[None, :])


def test_dot_k_tail(launch):
    rng = np.random.default_rng(25)

    def fenced(values, pad):
        whole = np.full((values.shape[0] + 1, values.shape[1] + pad), np.nan, np.float16)
        whole[:-1, :-pad] = values
        return whole[:-1, :-pad]

    for M, N, K, pad, b_by_column in (
        (19, 21, 45, 2, False),
        (16, 16, 80, 16, True),
        (3, 17, 1, 4, False),
        (1, 16, 33, 15, True),
    ):
        x, y = rng.integers(-4, 5, (M, K)), rng.integers(-4, 5, (K, N))
        a, b = fenced(x, pad), fenced(y.T, pad).T if b_by_column else fenced(y, pad)
        c = np.full((M + 1, N + 1), 0.5, np.float32)
        strides = [s // 2 for s in a.strides + b.strides]
        launch(
            matmul,
            (-(-M // 16), -(-N // 16)),
            a,
            b,
            c,
            M,
            N,
            K,
            *strides,
            N + 1,
            BM=16,
            BN=16,
            BK=32,
            num_warps=2,
        )
        np.testing.assert_array_equal(
            c, np.pad((x @ y).astype(np.float32), (0, 1), constant_values=0.5)
        )
