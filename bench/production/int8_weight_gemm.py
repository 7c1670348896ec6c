"""A GEMM with int8 weights, which have a scale for each column, and a bias."""

import triton
import triton.language as tl


@triton.jit
def int8_weight_gemm(
    a, b, scales, bias, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """b is [N, K]. N and K are multiples of their blocks."""
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    left, right = a + m[:, None] * K + k[None, :], b + n[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        x = tl.load(left, mask=m[:, None] < M, other=0.0)
        acc = tl.dot(x, tl.load(right).to(x.dtype), acc)
        left += BK
        right += BK
    acc = acc * tl.load(scales + n)[None, :] + tl.load(bias + n)[None, :]
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=m[:, None] < M)
