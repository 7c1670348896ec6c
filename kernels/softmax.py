import triton
import triton.language as tl


@triton.jit
def load_logits(x, offsets, inside):
    # Padding reads as -inf: it never wins the max and adds 0 to the sum.
    return tl.load(x + offsets, mask=inside, other=float("-inf")).to(tl.float32)


@triton.jit
def softmax(out, x, row_stride, n_rows, n_cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Softmax of each row, for rows of any length. Grid: (cdiv(n_rows, ROWS),)."""
    first_row = tl.program_id(0) * ROWS
    x += first_row.to(tl.int64) * row_stride
    out += first_row.to(tl.int64) * row_stride
    rows = tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, BLOCK)[None, :]
    offsets = rows * row_stride + cols
    row_ok = rows < n_rows - first_row

    if n_cols <= BLOCK:
        # The rows fit one block, so they are read once.
        inside = row_ok & (cols < n_cols)
        logits = load_logits(x, offsets, inside)
        weights = tl.exp(logits - tl.max(logits, axis=1)[:, None])
        tl.store(out + offsets, weights * (1.0 / tl.sum(weights, axis=1))[:, None], mask=inside)
    else:
        # One pass keeps a running maximum and rescales the sum to it; a second one writes.
        # The maximum starts finite, or a block of -inf would give exp(-inf + inf).
        peak = tl.full((ROWS,), -3.4028234663852886e38, dtype=tl.float32)
        total = tl.zeros((ROWS,), dtype=tl.float32)
        for start in range(0, n_cols, BLOCK):
            logits = load_logits(x + start, offsets, row_ok & (cols < n_cols - start))
            new_peak = tl.maximum(peak, tl.max(logits, axis=1))
            weights = tl.exp(logits - new_peak[:, None])
            total = total * tl.exp(peak - new_peak) + tl.sum(weights, axis=1)
            peak = new_peak

        scale = 1.0 / total
        for start in range(0, n_cols, BLOCK):
            inside = row_ok & (cols < n_cols - start)
            weights = tl.exp(load_logits(x + start, offsets, inside) - peak[:, None])
            tl.store(out + start + offsets, weights * scale[:, None], mask=inside)
