import triton
import triton.language as tl


@triton.jit
def attention_scores(
    scores,
    q,
    k,
    seq_len,
    scale,
    HEAD_DIM: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    """Unfused attention, first of three launches: scores = scale * q @ k.T.

    q and k are contiguous [heads, seq_len, HEAD_DIM], and scores [heads, seq_len, seq_len].
    Grid: (cdiv(seq_len, BLOCK_N), cdiv(seq_len, BLOCK_M), heads).
    """
    cols = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    rows = tl.program_id(1) * BLOCK_M + tl.arange(0, BLOCK_M)
    head_row = tl.program_id(2).to(tl.int64) * seq_len
    dims = tl.arange(0, HEAD_DIM)
    q += head_row * HEAD_DIM
    k += head_row * HEAD_DIM
    scores += head_row * seq_len

    row_ok = rows[:, None] < seq_len
    queries = tl.load(q + rows[:, None] * HEAD_DIM + dims[None, :], mask=row_ok, other=0.0)
    keys = tl.load(
        k + cols[:, None] * HEAD_DIM + dims[None, :], mask=cols[:, None] < seq_len, other=0.0
    )
    tl.store(
        scores + rows[:, None] * seq_len + cols[None, :],
        tl.dot(queries, tl.trans(keys)) * scale,
        mask=row_ok & (cols[None, :] < seq_len),
    )
