"""Attention over a list of blocks of keys for each block of queries."""

import triton
import triton.language as tl


@triton.jit
def sparse_attention(
    q, k, v, out, counts, blocks, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """Arrays are [head, S, D], and S is a multiple of the blocks. An empty list gives zeros."""
    head, row = tl.program_id(1) * S, tl.program_id(0)
    d = tl.arange(0, D)[None, :]
    own = (head + row * BM + tl.arange(0, BM)[:, None]) * D + d
    query = tl.load(q + own)
    top, total = tl.full([BM], float("-inf"), tl.float32), tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    for number in range(tl.load(counts + row)):
        first = tl.load(blocks + row * (S // BN) + number) * BN
        theirs = (head + first + tl.arange(0, BN)[:, None]) * D + d
        score = tl.dot(query, tl.load(k + theirs).T) * (scale * 1.44269504)
        higher = tl.maximum(top, tl.max(score, 1))
        weight, fade = tl.exp2(score - higher[:, None]), tl.exp2(top - higher)
        total = total * fade + tl.sum(weight, 1)
        acc = tl.dot(weight.to(query.dtype), tl.load(v + theirs), acc * fade[:, None])
        top = higher
    tl.store(out + own, acc / tl.where(total > 0, total, 1.0)[:, None])
