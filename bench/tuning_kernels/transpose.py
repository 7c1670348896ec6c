import triton
import triton.language as tl


@triton.jit
def transpose(out, x, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """out[N, M] is the transpose of x[M, N]."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    inside = (rows < M) & (cols < N)
    tl.store(out + cols * M + rows, tl.load(x + rows * N + cols, mask=inside), mask=inside)
