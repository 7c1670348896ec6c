import triton
import triton.language as tl


@triton.jit
def block_sparse(
    out,
    blocks,
    starts,
    columns,
    x,
    N,
    SIDE: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """out = a @ x, where `a` is given by its SIDE x SIDE blocks, in compressed rows."""
    band = tl.program_id(0)
    rows = tl.arange(0, SIDE)[:, None]
    cols = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    acc = tl.zeros((SIDE, BLOCK_N), tl.float32)
    for block in range(tl.load(starts + band), tl.load(starts + band + 1)):
        top = tl.load(columns + block) * SIDE
        for k in range(0, SIDE, BLOCK_K):
            depth = k + tl.arange(0, BLOCK_K)
            lhs = tl.load(blocks + (block * SIDE + rows) * SIDE + depth[None, :])
            rhs = tl.load(x + (top + depth[:, None]) * N + cols, mask=cols < N, other=0.0)
            acc = tl.dot(lhs, rhs, acc)
    tl.store(out + (band * SIDE + rows) * N + cols, acc, mask=cols < N)
