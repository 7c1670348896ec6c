import triton
import triton.language as tl


@triton.jit
def column_sums(out, x, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """out[N] is the sum of the rows of x[M, N]."""
    cols = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    total = tl.zeros((BLOCK_N,), tl.float32)
    for first in range(0, M, BLOCK_M):
        rows = first + tl.arange(0, BLOCK_M)[:, None]
        inside = (rows < M) & (cols < N)[None, :]
        total += tl.sum(tl.load(x + rows * N + cols[None, :], mask=inside, other=0.0), axis=0)
    tl.store(out + cols, total, mask=cols < N)
