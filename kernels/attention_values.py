import triton
import triton.language as tl


@triton.jit
def attention_values(
    out, weights, v, seq_len, HEAD_DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    """Unfused attention, last of three launches: out = weights @ v.

    out and v are contiguous [heads, seq_len, HEAD_DIM], and weights [heads, seq_len, seq_len].
    Grid: (cdiv(seq_len, BLOCK_M), heads).
    """
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    head_row = tl.program_id(1).to(tl.int64) * seq_len
    dims = tl.arange(0, HEAD_DIM)
    out += head_row * HEAD_DIM
    v += head_row * HEAD_DIM
    weights += head_row * seq_len

    row_ok = rows[:, None] < seq_len
    acc = tl.zeros((BLOCK_M, HEAD_DIM), dtype=tl.float32)
    for start in range(0, seq_len, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        inside = row_ok & (cols[None, :] < seq_len)
        shares = tl.load(weights + rows[:, None] * seq_len + cols[None, :], mask=inside, other=0.0)
        values = tl.load(
            v + cols[:, None] * HEAD_DIM + dims[None, :], mask=cols[:, None] < seq_len, other=0.0
        )
        acc = tl.dot(shares, values, acc)
    tl.store(out + rows[:, None] * HEAD_DIM + dims[None, :], acc, mask=row_ok)
