import triton
import triton.language as tl


@triton.jit
def scatter_add(out, x, owners, n, width, BLOCK_ROWS: tl.constexpr, BLOCK_COLS: tl.constexpr):
    """Adds each row of `x` to the row of `out` that `owners` names."""
    rows = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    cols = tl.program_id(1) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
    inside = (rows < n)[:, None] & (cols < width)
    targets = tl.load(owners + rows, mask=rows < n, other=0)
    values = tl.load(x + rows[:, None] * width + cols, mask=inside)
    tl.atomic_add(out + targets[:, None] * width + cols, values, mask=inside)
