"""The gradient of causal attention by its queries, for any length."""

import triton
import triton.language as tl


@triton.jit
def query_gradient(
    q,
    k,
    v,
    d_out,
    log_sums,
    deltas,
    d_q,
    S,
    scale,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """Arrays are [head, S, D]. The logarithms of the row sums are to base 2."""
    head = tl.program_id(1) * S
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    own, inside = (head + m[:, None]) * D + d[None, :], m[:, None] < S
    query = tl.load(q + own, mask=inside, other=0.0)
    gradient = tl.load(d_out + own, mask=inside, other=0.0)
    log_sum = tl.load(log_sums + head + m, mask=m < S, other=0.0)[:, None]
    delta = tl.load(deltas + head + m, mask=m < S, other=0.0)[:, None]
    acc = tl.zeros([BM, D], tl.float32)
    for first in range(0, tl.minimum(tl.program_id(0) * BM + BM, S), BN):
        n = first + tl.arange(0, BN)
        theirs = (head + n[None, :]) * D + d[:, None]
        key = tl.load(k + theirs, mask=n[None, :] < S, other=0.0)
        value = tl.load(v + theirs, mask=n[None, :] < S, other=0.0)
        weight = tl.exp2(tl.dot(query, key) * (scale * 1.44269504) - log_sum)
        weight = tl.where(m[:, None] >= n[None, :], weight, 0.0)
        d_score = weight * (tl.dot(gradient, value) - delta)
        acc = tl.dot(d_score.to(key.dtype), key.T, acc)
    tl.store(d_q + own, acc * scale, mask=inside)
