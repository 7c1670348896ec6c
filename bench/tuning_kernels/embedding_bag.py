import triton
import triton.language as tl


@triton.jit
def embedding_bag(
    out, table, indices, offsets, width, BLOCK_ROWS: tl.constexpr, BLOCK_COLS: tl.constexpr
):
    """out[bag] is the sum of the rows of `table` that the bag's part of `indices` names."""
    bag = tl.program_id(0)
    cols = tl.program_id(1) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)
    end = tl.load(offsets + bag + 1)
    total = tl.zeros((BLOCK_ROWS, BLOCK_COLS), tl.float32)
    for first in range(tl.load(offsets + bag), end, BLOCK_ROWS):
        places = first + tl.arange(0, BLOCK_ROWS)
        rows = tl.load(indices + places, mask=places < end, other=0)
        is_real = (places < end)[:, None] & (cols < width)[None, :]
        total += tl.load(table + rows[:, None] * width + cols[None, :], mask=is_real, other=0.0)
    tl.store(out + bag * width + cols, tl.sum(total, axis=0), mask=cols < width)
