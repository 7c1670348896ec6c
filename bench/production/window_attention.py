"""Causal attention in a sliding window, for packed sequences and grouped query heads."""

import triton
import triton.language as tl


@triton.jit
def window_attention(
    q,
    k,
    v,
    out,
    starts,
    window,
    scale,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """q and out are [token, HEADS, D]; k and v are [token, HEADS // GROUP, D]."""
    block, head, sequence = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    start = tl.load(starts + sequence)
    length = tl.load(starts + sequence + 1) - start
    if block * BM >= length:
        return
    m, d = block * BM + tl.arange(0, BM)[:, None], tl.arange(0, D)[None, :]
    own = ((start + m) * HEADS + head) * D + d
    query = tl.load(q + own, mask=m < length, other=0.0)
    top, total = tl.full([BM], -1e30, tl.float32), tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    begin = tl.maximum(block * BM - window + 1, 0) // BN * BN
    for first in range(begin, tl.minimum(block * BM + BM, length), BN):
        n = first + tl.arange(0, BN)
        theirs = ((start + n[:, None]) * (HEADS // GROUP) + head // GROUP) * D + d
        key = tl.load(k + theirs, mask=n[:, None] < length, other=0.0)
        score = tl.dot(query, key.T) * (scale * 1.44269504)
        score = tl.where((n[None, :] <= m) & (m - n[None, :] < window), score, float("-inf"))
        higher = tl.maximum(top, tl.max(score, 1))
        weight, fade = tl.exp2(score - higher[:, None]), tl.exp2(top - higher)
        total = total * fade + tl.sum(weight, 1)
        value = tl.load(v + theirs, mask=n[:, None] < length, other=0.0)
        acc = tl.dot(weight.to(value.dtype), value, acc * fade[:, None])
        top = higher
    tl.store(out + own, acc / total[:, None], mask=m < length)
