import triton
import triton.language as tl


@triton.jit
def paged_decode(
    out,
    q,
    k,
    v,
    pages,
    lengths,
    pages_stride,
    scale,
    KV_HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    PAGE: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    """Attention for the newest token of each sequence, over a paged cache of keys and values.

    k and v are [page, PAGE, KV_HEADS, HEAD_DIM]. Row s of `pages` lists the pages that hold the
    lengths[s] >= 1 tokens of sequence s. q and out are [sequence, KV_HEADS, GROUP, HEAD_DIM], where
    GROUP <= 16 query heads share each head of the cache.
    Grid: (sequences, KV_HEADS).
    """
    sequence, head = tl.program_id(0), tl.program_id(1)
    members = tl.arange(0, 16)[:, None]  # the fewest rows that tl.dot takes
    dims = tl.arange(0, HEAD_DIM)[None, :]
    own = ((sequence * KV_HEADS + head) * GROUP + members) * HEAD_DIM + dims
    queries = tl.load(q + own, mask=members < GROUP, other=0.0)

    peak = tl.full((16,), float("-inf"), dtype=tl.float32)
    total = tl.zeros((16,), dtype=tl.float32)
    acc = tl.zeros((16, HEAD_DIM), dtype=tl.float32)
    length = tl.load(lengths + sequence)
    for start in range(0, length, BLOCK_N):
        tokens = start + tl.arange(0, BLOCK_N)
        cached = tokens < length
        page = tl.load(pages + sequence * pages_stride + tokens // PAGE, mask=cached, other=0)
        slot = page.to(tl.int64) * PAGE + tokens % PAGE
        offsets = (slot[:, None] * KV_HEADS + head) * HEAD_DIM + dims

        keys = tl.load(k + offsets, mask=cached[:, None], other=0.0)
        scores = tl.where(cached[None, :], tl.dot(queries, tl.trans(keys)) * scale, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        decay = tl.exp(peak - new_peak)
        weights = tl.exp(scores - new_peak[:, None])
        total = total * decay + tl.sum(weights, axis=1)
        peak = new_peak

        values = tl.load(v + offsets, mask=cached[:, None], other=0.0)
        acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])

    tl.store(out + own, (acc / total[:, None]).to(out.dtype.element_ty), mask=members < GROUP)
