"""Causal attention over sequences that are packed end to end, with grouped heads."""

import triton
import triton.language as tl


@triton.jit
def describe(x, first, length, head, heads, ROWS: tl.constexpr, D: tl.constexpr):
    start = x + (first.to(tl.int64) * heads + head) * D
    return tl.make_tensor_descriptor(start, [length, D], [heads * D, 1], [ROWS, D])


@triton.jit
def packed_attention(
    q, k, v, out, starts, H, group, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """q and out are [token, H, D]; k and v are [token, H / group, D]."""
    top, head = tl.program_id(0) * BM, tl.program_id(1)
    first = tl.load(starts + tl.program_id(2))
    length = tl.load(starts + tl.program_id(2) + 1) - first
    if top >= length:
        return
    keys = describe(k, first, length, head // group, H // group, BN, D)
    values = describe(v, first, length, head // group, H // group, BN, D)
    query = describe(q, first, length, head, H, BM, D).load([top, 0])
    most, total = tl.full([BM], -float("inf"), tl.float32), tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, D], tl.float32)
    for left in range(0, tl.minimum(top + BM, length), BN):
        is_past = top + tl.arange(0, BM)[:, None] >= left + tl.arange(0, BN)[None, :]
        scores = tl.where(is_past, tl.dot(query, keys.load([left, 0]).T) * scale, -float("inf"))
        higher = tl.maximum(most, tl.max(scores, 1))
        weights, fading = tl.exp(scores - higher[:, None]), tl.exp(most - higher)
        most, total = higher, total * fading + tl.sum(weights, 1)
        acc = tl.dot(weights.to(query.dtype), values.load([left, 0]), acc * fading[:, None])
    result = (acc / total[:, None]).to(out.dtype.element_ty)
    describe(out, first, length, head, H, BM, D).store([top, 0], result)
