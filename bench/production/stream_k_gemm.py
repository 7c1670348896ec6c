"""A GEMM whose programs take equal shares of all tiles' steps, and add up the tiles they split."""

import triton
import triton.language as tl


@triton.jit
def stream_k_gemm(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c is fp32, and starts at zero."""
    across, steps = tl.cdiv(N, BN), tl.cdiv(K, BK)
    total = tl.cdiv(M, BM) * across * steps
    share = tl.cdiv(total, tl.num_programs(0))
    at = tl.program_id(0) * share
    end = tl.minimum(at + share, total)
    while at < end:
        tile, first = at // steps, at % steps
        last = tl.minimum(steps, first + end - at)
        m = tile // across * BM + tl.arange(0, BM)[:, None]
        n = tile % across * BN + tl.arange(0, BN)[None, :]
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(first, last):
            k = step * BK + tl.arange(0, BK)
            x = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
            y = tl.load(b + k[:, None] * N + n, mask=(k[:, None] < K) & (n < N), other=0.0)
            acc = tl.dot(x, y, acc)
        if last - first == steps:
            tl.store(c + m * N + n, acc, mask=(m < M) & (n < N))
        else:
            tl.atomic_add(c + m * N + n, acc, mask=(m < M) & (n < N), sem="relaxed")
        at += last - first
