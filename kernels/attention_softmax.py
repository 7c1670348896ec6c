import triton
import triton.language as tl


@triton.jit
def attention_softmax(weights, scores, seq_len, BLOCK: tl.constexpr, CAUSAL: tl.constexpr):
    """Unfused attention, second of three launches: weights = softmax(scores), row by row.

    Both are contiguous [heads, seq_len, seq_len]; needs BLOCK >= seq_len. Grid: (seq_len, heads).
    """
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    offsets = (tl.program_id(1).to(tl.int64) * seq_len + row) * seq_len + cols
    end = seq_len
    if CAUSAL:
        end = row + 1
    logits = tl.load(scores + offsets, mask=cols < end, other=float("-inf")).to(tl.float32)
    powers = tl.exp(logits - tl.max(logits, axis=0))
    tl.store(weights + offsets, powers * (1.0 / tl.sum(powers, axis=0)), mask=cols < seq_len)
