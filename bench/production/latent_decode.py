"""Multi-head latent attention for one new token, over a part of a paged cache."""

import triton
import triton.language as tl


@triton.jit
def latent_decode(
    q,
    cache,
    table,
    lengths,
    out,
    log_sums,
    table_stride,
    scale,
    HEADS: tl.constexpr,
    C: tl.constexpr,
    R: tl.constexpr,
    PAGE: tl.constexpr,
    BH: tl.constexpr,
    BN: tl.constexpr,
):
    """A token has C latent values, which are key and value at once, and R rotary ones."""
    sequence, part, parts = tl.program_id(0), tl.program_id(2), tl.num_programs(2)
    h = sequence * HEADS + tl.program_id(1) * BH + tl.arange(0, BH)
    c, r = tl.arange(0, C), C + tl.arange(0, R)
    q_latent = tl.load(q + h[:, None] * (C + R) + c[None, :])
    q_rotary = tl.load(q + h[:, None] * (C + R) + r[None, :])
    length = tl.load(lengths + sequence)
    share = tl.cdiv(length, parts)
    end = tl.minimum(part * share + share, length)
    top, total = tl.full([BH], float("-inf"), tl.float32), tl.zeros([BH], tl.float32)
    acc = tl.zeros([BH, C], tl.float32)
    for first in range(part * share, end, BN):
        t = first + tl.arange(0, BN)
        page = tl.load(table + sequence * table_stride + t // PAGE, mask=t < end, other=0)
        token, live = (page * PAGE + t % PAGE)[None, :] * (C + R), t[None, :] < end
        latent = tl.load(cache + token + c[:, None], mask=live, other=0.0)
        rotary = tl.load(cache + token + r[:, None], mask=live, other=0.0)
        score = tl.dot(q_rotary, rotary, tl.dot(q_latent, latent))
        score = tl.where(live, score * scale, float("-inf"))
        higher = tl.maximum(top, tl.max(score, 1))
        weight, fade = tl.exp(score - higher[:, None]), tl.exp(top - higher)
        total = total * fade + tl.sum(weight, 1)
        acc = tl.dot(weight.to(latent.dtype), latent.T, acc * fade[:, None])
        top = higher
    if part * share < end:
        tl.store(out + (h[:, None] * parts + part) * C + c[None, :], acc / total[:, None])
        tl.store(log_sums + h * parts + part, top + tl.log(total))
