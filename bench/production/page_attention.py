"""Attention over a paged cache, whose whole pages are loaded through descriptors."""

import triton
import triton.language as tl


@triton.jit
def page_attention(
    q,
    k,
    v,
    out,
    table,
    lengths,
    pages,
    table_stride,
    scale,
    ROWS: tl.constexpr,
    D: tl.constexpr,
    PAGE: tl.constexpr,
):
    """q is [sequences, ROWS, D], and k and v are [pages, PAGE, D]. No sequence is empty."""
    sequence = tl.program_id(0)
    keys = tl.make_tensor_descriptor(k, [pages, PAGE, D], [PAGE * D, D, 1], [1, PAGE, D])
    values = tl.make_tensor_descriptor(v, [pages, PAGE, D], [PAGE * D, D, 1], [1, PAGE, D])
    places = (sequence * ROWS + tl.arange(0, ROWS)[:, None]) * D + tl.arange(0, D)[None, :]
    queries, length = tl.load(q + places), tl.load(lengths + sequence)
    peak = tl.full([ROWS], float("-inf"), tl.float32)
    total, acc = tl.zeros([ROWS], tl.float32), tl.zeros([ROWS, D], tl.float32)
    for step in range(tl.cdiv(length, PAGE)):
        page = tl.load(table + sequence * table_stride + step)
        scores = tl.dot(queries, keys.load([page, 0, 0]).reshape(PAGE, D).T) * scale
        exists = step * PAGE + tl.arange(0, PAGE)[None, :] < length
        scores = tl.where(exists, scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total, peak = total * decay + tl.sum(weights, 1), higher
        block = values.load([page, 0, 0]).reshape(PAGE, D)
        acc = tl.dot(weights.to(block.dtype), block, acc * decay[:, None])
    tl.store(out + places, acc / total[:, None])
