"""Causal linear attention with a decay for each head, a chunk of tokens at a time."""

import triton
import triton.language as tl


@triton.jit
def linear_attention(
    q,
    k,
    v,
    out,
    slopes,
    S,
    DK: tl.constexpr,
    DV: tl.constexpr,
    BV: tl.constexpr,
    CHUNK: tl.constexpr,
):
    """q and k are [head, S, DK]; v and out are [head, S, DV]."""
    head, slope = tl.program_id(1) * S, tl.load(slopes + tl.program_id(1))
    i, e = tl.arange(0, CHUNK), tl.arange(0, DK)[None, :]
    f = tl.program_id(0) * BV + tl.arange(0, BV)[None, :]
    gap = i[:, None] - i[None, :]
    within = tl.where(gap >= 0, tl.exp(-slope * gap), 0.0)
    state = tl.zeros([DK, BV], tl.float32)
    for first in range(0, S, CHUNK):
        t = first + i[:, None]
        query = tl.load(q + (head + t) * DK + e, mask=t < S, other=0.0)
        key = tl.load(k + (head + t) * DK + e, mask=t < S, other=0.0)
        value = tl.load(v + (head + t) * DV + f, mask=t < S, other=0.0)
        result = tl.dot(query, state.to(query.dtype)) * tl.exp(-slope * (i[:, None] + 1))
        result = tl.dot((tl.dot(query, key.T) * within).to(value.dtype), value, result)
        tl.store(out + (head + t) * DV + f, result, mask=t < S)
        faded = (value * tl.exp(-slope * (CHUNK - 1 - i[:, None]))).to(value.dtype)
        state = tl.dot(key.T, faded, state * tl.exp(-slope * CHUNK))
