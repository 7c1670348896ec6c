"""Kernels that move data, or treat each element alone."""

import triton
import triton.language as tl


@triton.jit
def swiglu(out, gate, up, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gates = tl.load(gate + i, i < n).to(tl.float32)
    tl.store(out + i, gates * tl.sigmoid(gates) * tl.load(up + i, i < n), i < n)


@triton.jit
def gelu(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n).to(tl.float32)
    tl.store(out + i, 0.5 * values * (1 + tl.erf(values * 0.7071067811865476)), i < n)


@triton.jit
def dropout(out, x, n, chance, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.load(x + i, i < n) / (1 - chance)
    tl.store(out + i, tl.where(tl.rand(seed, i) > chance, kept, 0), i < n)


@triton.jit
def adam(weights, gradients, means, squares, n, rate, decay, eps, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    gradient = tl.load(gradients + i, inside)
    mean = decay * tl.load(means + i, inside) + (1 - decay) * gradient
    square = decay * tl.abs(tl.load(squares + i, inside)) + (1 - decay) * gradient * gradient
    step = rate * mean / (tl.sqrt(square) + eps)
    tl.store(weights + i, tl.load(weights + i, inside) - step, inside)
    tl.store(means + i, mean, inside)
    tl.store(squares + i, square, inside)


@triton.jit
def rope(x, cosines, sines, heads, HEADS: tl.constexpr, HALF: tl.constexpr):
    """Rotates the two halves of each of a token's heads, in place."""
    token = tl.program_id(0)
    head = tl.arange(0, HEADS)[:, None]
    dims = tl.arange(0, HALF)
    cosine = tl.load(cosines + token * HALF + dims)[None, :]
    sine = tl.load(sines + token * HALF + dims)[None, :]
    at = x + (token * heads + head) * 2 * HALF + dims[None, :]
    first, second = tl.load(at, head < heads), tl.load(at + HALF, head < heads)
    tl.store(at, first * cosine - second * sine, head < heads)
    tl.store(at + HALF, second * cosine + first * sine, head < heads)


@triton.jit
def transpose(out, x, m, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    cols = tl.program_id(1) * COLS + tl.arange(0, COLS)
    inside = (rows[:, None] < m) & (cols[None, :] < n)
    tile = tl.load(x + rows[:, None] * n + cols[None, :], inside)
    inside = (cols[:, None] < n) & (rows[None, :] < m)
    tl.store(out + cols[:, None] * m + rows[None, :], tl.trans(tile), inside)


@triton.jit
def embedding(out, table, tokens, m, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    cols = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    inside = (rows[:, None] < m) & (cols < n)
    picked = tl.load(tokens + rows, rows < m, other=0)
    tl.store(
        out + rows[:, None] * n + cols, tl.load(table + picked[:, None] * n + cols, inside), inside
    )


@triton.jit
def embedding_backward(table, dy, tokens, m, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    cols = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    inside = (rows[:, None] < m) & (cols < n)
    picked = tl.load(tokens + rows, rows < m, other=0)
    gradient = tl.load(dy + rows[:, None] * n + cols, inside)
    tl.atomic_add(table + picked[:, None] * n + cols, gradient, inside, sem="relaxed")


@triton.jit
def add_bias(out, x, bias, size, n, BLOCK: tl.constexpr):
    """On flat indices, as generated code has it."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i, i < size) + tl.load(bias + i % n, i < size)
    tl.store(out + i, tl.maximum(total, 0), i < size)
