"""An 8-bit GEMM with scales for blocks whose size is an argument, so each column finds its own."""

import triton
import triton.language as tl


@triton.jit
def column_scale_gemm(
    a,
    b,
    c,
    a_scales,
    b_scales,
    M,
    N,
    K,
    group_n,
    group_k,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    m, n = (
        (tl.program_id(0) * BM + tl.arange(0, BM)) % M,
        (tl.program_id(1) * BN + tl.arange(0, BN)) % N,
    )
    k = tl.arange(0, BK)
    left, right = a + m[:, None] * K + k[None, :], b + n[None, :] * K + k[:, None]
    groups = tl.cdiv(K, group_k)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        x = tl.load(left, mask=k[None, :] < K - step * BK, other=0.0)
        y = tl.load(right, mask=k[:, None] < K - step * BK, other=0.0)
        g = step * BK // group_k
        acc += (
            tl.dot(x, y)
            * tl.load(a_scales + m * groups + g)[:, None]
            * tl.load(b_scales + n // group_n * groups + g)[None, :]
        )
        left += BK
        right += BK
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))
