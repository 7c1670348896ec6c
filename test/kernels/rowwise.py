"""Kernels that reduce or scan rows, as in the layers of a language model."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(out, inverse_rms, x, weight, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + cols, cols < n, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / n + eps)
    tl.store(inverse_rms + row, scale)
    scaled = (values * scale).to(out.dtype.element_ty)
    tl.store(out + row * n + cols, scaled * tl.load(weight + cols, cols < n, other=0), cols < n)


@triton.jit
def looped_layer_norm(out, x, weight, bias, n, eps, BLOCK: tl.constexpr):
    """Three passes, for rows of any length."""
    x += tl.program_id(0) * n
    out += tl.program_id(0) * n
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        sums += tl.load(x + cols, cols < n, other=0).to(tl.float32)
    mean = tl.sum(sums) / n
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        centred = tl.where(cols < n, tl.load(x + cols, cols < n).to(tl.float32) - mean, 0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares) / n + eps)
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        inside = cols < n
        normal = (tl.load(x + cols, inside).to(tl.float32) - mean) * scale
        result = normal * tl.load(weight + cols, inside) + tl.load(bias + cols, inside)
        tl.store(out + cols, result, inside)


@triton.jit
def layer_norm_backward(
    dx, dweight, dbias, dy, x, weight, means, scales, rows_each, n, BLOCK: tl.constexpr
):
    """Each program takes some rows, and writes its own partial gradients of the parameters."""
    cols = tl.arange(0, BLOCK)
    inside = cols < n
    weights = tl.load(weight + cols, inside, other=0).to(tl.float32)
    weight_sums = tl.zeros((BLOCK,), tl.float32)
    bias_sums = tl.zeros((BLOCK,), tl.float32)
    first = tl.program_id(0) * rows_each
    for row in range(first, first + rows_each):
        at = row * n + cols
        upstream = tl.load(dy + at, inside, other=0).to(tl.float32)
        scale = tl.load(scales + row)
        normal = (tl.load(x + at, inside, other=0).to(tl.float32) - tl.load(means + row)) * scale
        weighted = weights * upstream
        correction = normal * tl.sum(normal * weighted) / n + tl.sum(weighted) / n
        tl.store(dx + at, (weighted - correction) * scale, inside)
        weight_sums += upstream * normal
        bias_sums += upstream
    tl.store(dweight + tl.program_id(0) * n + cols, weight_sums, inside)
    tl.store(dbias + tl.program_id(0) * n + cols, bias_sums, inside)


@triton.jit
def cross_entropy(losses, logits, labels, n, BLOCK: tl.constexpr):
    """Replaces the logits with their gradient."""
    row = tl.program_id(0).to(tl.int64)
    logits += row * n
    label = tl.load(labels + row)
    chosen = tl.load(logits + label).to(tl.float32)
    peak = float("-inf")
    total = 0.0
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        block = tl.load(logits + cols, cols < n, other=float("-inf")).to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(block))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(block - new_peak))
        peak = new_peak
    for start in range(0, n, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        block = tl.load(logits + cols, cols < n, other=float("-inf")).to(tl.float32)
        chances = tl.exp(block - peak) / total
        tl.store(logits + cols, tl.where(cols == label, chances - 1, chances), cols < n)
    tl.store(losses + row, peak + tl.log(total) - chosen)


@triton.jit
def quantise_rows(out, scales, x, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + cols, cols < n, other=0).to(tl.float32)
    largest = tl.max(tl.abs(values))
    tl.store(scales + row, largest / 127)
    tl.store(out + row * n + cols, (values * (127 / largest)).to(tl.int8), cols < n)


@triton.jit
def row_argmax(out, x, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    cols = tl.arange(0, BLOCK)[None, :]
    inside = (rows[:, None] < m) & (cols < n)
    values = tl.load(x + rows[:, None] * n + cols, inside, other=float("-inf"))
    tl.store(out + rows, tl.argmax(values, 1), rows < m)


@triton.jit
def row_cumsum(out, x, n, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + cols
    tl.store(out + at, tl.cumsum(tl.load(x + at, cols < n, other=0), 0), cols < n)


@triton.jit
def column_sum(out, x, m, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    cols = tl.program_id(0) * COLS + tl.arange(0, COLS)
    sums = tl.zeros((ROWS, COLS), tl.float32)
    for top in range(0, m, ROWS):
        rows = top + tl.arange(0, ROWS)[:, None]
        sums += tl.load(x + rows * n + cols[None, :], (rows < m) & (cols[None, :] < n), other=0)
    tl.store(out + cols, tl.sum(sums, 0), cols < n)


@triton.jit
def matrix_vector(out, matrix, vector, m, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros((ROWS,), tl.float32)
    for left in range(0, n, COLS):
        cols = left + tl.arange(0, COLS)
        inside = (rows[:, None] < m) & (cols[None, :] < n)
        block = tl.load(matrix + rows[:, None] * n + cols[None, :], inside, other=0)
        part = tl.load(vector + cols, cols < n, other=0)
        sums += tl.sum(block.to(tl.float32) * part.to(tl.float32)[None, :], 1)
    tl.store(out + rows, sums, rows < m)
