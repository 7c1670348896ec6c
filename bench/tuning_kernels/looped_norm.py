import triton
import triton.language as tl


@triton.jit
def looped_norm(out, x, weight, bias, rows, cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Layer norm in three loops over a row: for its mean, its variance and the result."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    steps = tl.arange(0, BLOCK)[None, :]
    x += row * cols
    sums = tl.zeros((ROWS, BLOCK), tl.float32)
    for first in range(0, cols, BLOCK):
        sums += tl.load(x + first + steps, mask=(row < rows) & (first + steps < cols), other=0.0)
    mean = tl.sum(sums, axis=1)[:, None] / cols
    squares = tl.zeros((ROWS, BLOCK), tl.float32)
    for first in range(0, cols, BLOCK):
        inside = (row < rows) & (first + steps < cols)
        centred = tl.where(inside, tl.load(x + first + steps, mask=inside) - mean, 0.0)
        squares += centred * centred
    scale = tl.rsqrt(tl.sum(squares, axis=1)[:, None] / cols + 1e-5)
    for first in range(0, cols, BLOCK):
        col = first + steps
        inside = (row < rows) & (col < cols)
        normal = (tl.load(x + col, mask=inside) - mean) * scale
        result = normal * tl.load(weight + col, mask=col < cols) + tl.load(
            bias + col, mask=col < cols
        )
        tl.store(out + row * cols + col, result, mask=inside)
