"""Kernels without dots, written as for a GPU."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from .case import BF16, F16, F32, F64, Problem, case, indices, random, unpack


@ridge.jit
def add_rows(out, x, index, WIDTH: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    tl.atomic_add(out + tl.load(index + row) * WIDTH + columns, tl.load(x + row * WIDTH + columns))


@case("atomics", (16384, 512), (1024, 64))
def rows_by_index(rows, width):
    x, index = random(rows, width), indices(1000, rows)

    def peer():
        return torch.zeros(1000, width).index_add_(0, index, x)

    return Problem(add_rows, (rows,), (x, index, width), peer, accumulates=True)


@ridge.jit
def add_elements(out, x, index, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.load(index + i, i < n), tl.load(x + i, i < n), i < n)


@case("atomics", (1 << 20, 500), (1 << 20, 200_000))
def elements_by_index(n, size):
    x, index = random(n), indices(size, n).long()

    def peer():
        return torch.zeros(size).scatter_add_(0, index, x)

    return Problem(add_elements, (cdiv(n, 1024),), (x, index, n, 1024), peer, accumulates=True)


@ridge.jit
def count(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.arange(0, BINS), tl.histogram(tl.load(x + i, i < n), BINS, mask=i < n))


@case("histogram", (256, 4096), (16, 512))
def bins(size, block, n=2_000_000):
    x = indices(size, n)
    grid, arguments = (cdiv(n, block),), (x, n, size, block)
    return Problem(count, grid, arguments, lambda: x.bincount(minlength=size), accumulates=True)


@ridge.jit
def apply(out, x, y, n, FUNCTION: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a = tl.load(x + i, i < n)
    if FUNCTION == "exp":
        a = tl.exp(a)
    elif FUNCTION == "pow":
        a = libdevice.pow(a, tl.load(y + i, i < n))
    elif FUNCTION == "log1p":
        a = libdevice.log1p(a)
    else:
        a = tl.sin(a)
    tl.store(out + i, a, i < n)


@case("math", ("exp", F64), ("pow", F32), ("log1p", F32), ("sin", F64))
def function(name, dtype, n=1 << 20):
    x, y = random(n, dtype=dtype) + 1, random(n, dtype=dtype)
    operands, peer = (x, y) if name == "pow" else (x,), getattr(torch, name)
    return Problem(apply, (cdiv(n, 1024),), (x, y, n, name, 1024), lambda: peer(*operands))


@ridge.jit
def scale_channels(out, x, scale, shift, n, area, channels, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    c = i // area % channels
    y = tl.load(x + i, i < n) * tl.load(scale + c, i < n) + tl.load(shift + c, i < n)
    tl.store(out + i, y, i < n)


@case("flat indices", (F32, 56 * 56), (F32, 7 * 7), (BF16, 32 * 32))
def channel_scale(dtype, area):
    x, (scale, shift) = random(16, 64, area, dtype=dtype), random(2, 64, 1, dtype=dtype)
    n = x.numel()
    arguments = x, scale, shift, n, area, 64, 1024
    return Problem(scale_channels, (cdiv(n, 1024),), arguments, lambda: shift.addcmul(x, scale))


@ridge.jit
def gate_halves(out, x, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = x + i // width * (2 * width) + i % width
    gate, up = tl.load(at, i < n).to(tl.float32), tl.load(at + width, i < n)
    tl.store(out + i, gate * tl.sigmoid(gate) * up, i < n)


@case("flat indices", (F32, 1376), (BF16, 1000))
def swiglu(dtype, width, rows=1024):
    x, n = random(rows, 2, width, dtype=dtype), rows * width

    def peer():
        return torch.nn.functional.silu(x[:, 0]) * x[:, 1]

    return Problem(gate_halves, (cdiv(n, 1024),), (x, n, width, 1024), peer)


@ridge.jit
def gemv4(out, x, words, scales, K, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    n = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    total = tl.zeros((BLOCK_N,), tl.float32)
    for first in range(0, K, BLOCK_K):
        k = first + tl.arange(0, BLOCK_K)
        packed = tl.load(words + n[:, None] * (K // 8) + k[None, :] // 8)
        w = ((packed >> (k[None, :] % 8 * 4)) & 15).to(tl.float32) - 8
        total += tl.sum(w * tl.load(x + k)[None, :], 1)
    tl.store(out + n, total * tl.load(scales + n))


@case("packed", (4096, 4096))
def four_bit_gemv(n, k):
    """The peer reads eight times the bytes."""
    x, words, scales = random(k), random(n, k // 8, dtype=torch.int32), random(n)
    w = (unpack(words) - 8) * scales[:, None]
    return Problem(gemv4, (n // 16,), (x, words, scales, k, 16, 256), lambda: w @ x)


@ridge.jit
def rotate_pairs(out, x, cos, sin, HEADS: tl.constexpr, HALF: tl.constexpr, SPLITS: tl.constexpr):
    token, pair = tl.program_id(0), tl.arange(0, HALF)[None, :]
    c, s = tl.load(cos + token * HALF + pair), tl.load(sin + token * HALF + pair)
    row = (token * HEADS + tl.arange(0, HEADS))[:, None] * (2 * HALF)
    if SPLITS:
        at = row + tl.arange(0, 2 * HALF)[None, :]
        even, odd = tl.split(tl.load(x + at).reshape(HEADS, HALF, 2))
        tl.store(out + at, tl.interleave(even * c - odd * s, even * s + odd * c))
    else:
        even, odd = tl.load(x + row + 2 * pair), tl.load(x + row + 2 * pair + 1)
        tl.store(out + row + 2 * pair, even * c - odd * s)
        tl.store(out + row + 2 * pair + 1, even * s + odd * c)


@case("interleaved", (F32, "strided"), (BF16, "strided"), (F32, "split"))
def rotary(dtype, form, tokens=1024):
    x, (cos, sin) = random(tokens, 16, 64, 2, dtype=dtype), random(2, tokens, 1, 64)
    turns = torch.complex(cos, sin)

    def peer():
        return torch.view_as_real(torch.view_as_complex(x.float()) * turns).to(dtype)

    return Problem(rotate_pairs, (tokens,), (x, cos, sin, 16, 64, form == "split"), peer)


@ridge.jit
def order_rows(out, x, WIDTH: tl.constexpr, KEPT: tl.constexpr):
    row = tl.load(x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH))
    kept = tl.sort(row, descending=True) if KEPT == WIDTH else tl.topk(row, KEPT)
    tl.store(out + tl.program_id(0) * KEPT + tl.arange(0, KEPT), kept)


@case("sorting", (F32, 128, 8), (F32, 512, 512), (BF16, 1024, 32))
def largest(dtype, width, kept):
    x = random((1 << 18) // width, width, dtype=dtype)
    return Problem(order_rows, (len(x),), (x, width, kept), lambda: x.topk(kept)[0])


@ridge.jit
def gather_rows(out, table, index, n, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    mask = (rows < n)[:, None] & (columns < width)[None, :]
    source = tl.load(index + rows, rows < n, 0)
    values = tl.load(table + source[:, None] * width + columns[None, :], mask)
    tl.store(out + rows[:, None] * width + columns[None, :], values, mask)


@case("narrow tiles", (F32, 1024), (BF16, 2000), (F32, 1500))
def embedding(dtype, width, n=4000):
    table, index = random(16000, width, dtype=dtype), indices(16000, n)
    grid, arguments = (cdiv(n, 32), cdiv(width, 128)), (table, index, n, width, 32, 128)
    return Problem(gather_rows, grid, arguments, lambda: table.index_select(0, index))


@ridge.jit
def sum_columns(out, x, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, height, ROWS):
        rows = first + tl.arange(0, ROWS)
        mask = (rows[:, None] < height) & (columns[None, :] < width)
        total += tl.load(x + rows[:, None] * width + columns[None, :], mask, 0)
    tl.store(out + columns, tl.sum(total, 0), columns < width)


@case("narrow tiles", (F32, 4096, 4096), (BF16, 500, 1000))
def column_sums(dtype, height, width):
    x = random(height, width, dtype=dtype)
    return Problem(sum_columns, (cdiv(width, 32),), (x, height, width, 32, 32), lambda: x.sum(0))


@ridge.jit
def add_products(out, x, y, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    at = rows[:, None] * width + columns[None, :]
    mask = (rows[:, None] < height) & (columns[None, :] < width)
    partial = tl.sum(tl.load(x + at, mask, 0) * tl.load(y + at, mask, 0), 0)
    tl.atomic_add(out + columns, partial, columns < width, sem="relaxed")


@case("atomics", (4096, 1500), (64, 768))
def weight_gradient(height, width):
    x, y = random(2, height, width)
    grid, arguments = (cdiv(height, 8), cdiv(width, 256)), (x, y, height, width, 8, 256)
    return Problem(add_products, grid, arguments, lambda: (x * y).sum(0), accumulates=True)


@ridge.jit
def pass_messages(out, x, sources, targets, n, EDGES: tl.constexpr, WIDTH: tl.constexpr):
    e, f = tl.program_id(0) * EDGES + tl.arange(0, EDGES)[:, None], tl.arange(0, WIDTH)[None, :]
    messages = tl.load(x + tl.load(sources + e, e < n) * WIDTH + f, e < n)
    tl.atomic_add(out + tl.load(targets + e, e < n) * WIDTH + f, messages, e < n)


@case("atomics", (F32, 128), (F64, 16))
def graph_edges(dtype, width, n=30_000):
    x, (sources, targets) = random(5000, width, dtype=dtype), indices(5000, 2, n)

    def peer():
        return torch.zeros_like(x).index_add_(0, targets, x.index_select(0, sources))

    arguments = x, sources, targets, n, 32, width
    return Problem(pass_messages, (cdiv(n, 32),), arguments, peer, accumulates=True)


@ridge.jit
def count_levels(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    counts = tl.zeros((BINS,), tl.int32)
    for first in range(0, n, BLOCK):
        values = tl.load(x + tl.program_id(0) * n + first + tl.arange(0, BLOCK))
        counts += tl.histogram((values * BINS + BINS // 2).to(tl.int32), BINS)
    tl.store(out + tl.program_id(0) * BINS + tl.arange(0, BINS), counts)


@case("histogram", (64, 1024))
def levels(size, block, n=1 << 16):
    x = random(16, n) * 0.9

    def peer():
        return torch.stack([row.bincount(minlength=size) for row in (x * size + size // 2).int()])

    return Problem(count_levels, (16,), (x, n, size, block), peer)


@ridge.jit
def to_polar(out, x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(x + i, i < n), tl.load(y + i, i < n)
    tl.store(out + i, libdevice.atan2(b, a) * tl.log(a * a + b * b + 1), i < n)


@case("math", (F32, 500_000), (F64, 20_000))
def angles(dtype, n):
    x, y = random(2, n, dtype=dtype)
    grid = (cdiv(n, 512),)
    return Problem(to_polar, grid, (x, y, n, 512), lambda: y.atan2(x) * (x * x + y * y + 1).log())


@ridge.jit
def repeat_heads(out, x, n, size, heads, copies, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    token, head = i // (size * heads * copies), i // size % (heads * copies)
    tl.store(out + i, tl.load(x + (token * heads + head // copies) * size + i % size, i < n), i < n)


@case("flat indices", (F16, 128), (F32, 80))
def repeated_keys(dtype, size):
    x = random(512, 8, size, dtype=dtype)
    n = 4 * x.numel()
    arguments = x, n, size, 8, 4, 512
    return Problem(repeat_heads, (cdiv(n, 512),), arguments, lambda: x.repeat_interleave(4, 1))


@ridge.jit
def expand_nibbles(out, x, scales, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    byte = tl.load(x + i // 2, i < n)
    field = tl.where(i % 2 == 0, byte & 15, byte >> 4).to(tl.float32)
    tl.store(out + i, (field - 8) * tl.load(scales + i // 64, i < n), i < n)


@case("packed", (BF16, 1 << 21), (F32, 1 << 16))
def dequantise(dtype, n):
    x, scales = random(n // 64, 32, dtype=torch.uint8), random(n // 64, 1)
    grid, arguments = (cdiv(n, 2048),), (x, scales, n, 2048)
    return Problem(expand_nibbles, grid, arguments, lambda: ((unpack(x) - 8) * scales).to(dtype))


@ridge.jit
def to_grey(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    red, green, blue = [tl.load(x + 3 * i + c, i < n).to(tl.float32) for c in (0, 1, 2)]
    tl.store(out + i, 0.3 * red + 0.6 * green + 0.1 * blue, i < n)


@case("interleaved", (torch.uint8,), (F32,))
def grey(dtype, n=1_000_000):
    x, weights = random(n, 3, dtype=dtype), torch.tensor([0.3, 0.6, 0.1])
    return Problem(to_grey, (cdiv(n, 1024),), (x, n, 1024), lambda: x.float() @ weights)


@ridge.jit
def weigh_experts(out, x, ROWS: tl.constexpr, EXPERTS: tl.constexpr, KEPT: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    best = tl.topk(tl.load(x + rows * EXPERTS + tl.arange(0, EXPERTS)[None, :]), KEPT)
    weights = tl.exp(best - tl.max(best, 1)[:, None])
    at = rows * KEPT + tl.arange(0, KEPT)[None, :]
    tl.store(out + at, weights / tl.sum(weights, 1)[:, None])


@case("sorting", (64, 4), (256, 8))
def router(experts, kept, n=4096):
    x = random(n, experts)
    arguments = x, 16, experts, kept
    return Problem(weigh_experts, (n // 16,), arguments, lambda: x.topk(kept)[0].softmax(1))


@ridge.jit
def decay_states(out, x, rates, length, width, BLOCK: tl.constexpr):
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    rate, state = tl.load(rates + columns, columns < width), tl.zeros((BLOCK,), tl.float32)
    for t in range(length):
        at = (tl.program_id(0) * length + t) * width + columns
        state = state * rate + tl.load(x + at, columns < width)
        tl.store(out + at, state, columns < width)


@case("narrow tiles", (256, 2048))
def recurrence(length, width):
    x, rates = random(4, length, width), torch.ones(width)
    arguments = x, rates, length, width, 32
    return Problem(decay_states, (4, cdiv(width, 32)), arguments, lambda: x.cumsum(1))
