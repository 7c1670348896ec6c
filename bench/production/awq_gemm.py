"""A GEMM with 4-bit weights that are packed along the columns, with zeros packed alike."""

import triton
import triton.language as tl


@triton.jit
def awq_gemm(
    a,
    b,
    zeros,
    scales,
    c,
    M,
    N,
    K,
    GROUP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """b is [K, N // 8]. BK divides GROUP, and N and K are multiples of their blocks."""
    m, n = (
        tl.program_id(0) * BM + tl.arange(0, BM)[:, None],
        tl.program_id(1) * BN + tl.arange(0, BN)[None, :],
    )
    words = tl.program_id(1) * (BN // 8) + tl.arange(0, BN // 8)[None, :]
    shifts = (n % 2 * 4 + n % 8 // 2) * 4
    acc = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        x = tl.load(a + m * K + k[None, :], mask=m < M, other=0.0)
        w = tl.load(b + k[:, None] * (N // 8) + words)
        z = tl.load(zeros + first // GROUP * (N // 8) + words)
        for _ in tl.static_range(3):
            w, z = tl.interleave(w, w), tl.interleave(z, z)
        weights = (((w >> shifts) & 15) - ((z >> shifts) & 15)) * tl.load(
            scales + first // GROUP * N + n
        )
        acc = tl.dot(x, weights.to(x.dtype), acc)
    tl.store(c + m * N + n, acc, mask=m < M)
