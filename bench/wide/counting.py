"""Atomics, histograms and functions of the math library, written as for a GPU."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from .case import BF16, F32, F64, I32, I64, U8, Problem, case, indices, random


@ridge.jit
def raise_elements(out, x, index, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_max(out + tl.load(index + i, i < n), tl.load(x + i, i < n), i < n)


@case("atomics", (F32,), (I32,))
def maximum_by_index(dtype, n=1 << 20, size=5000):
    x, index = random(n, dtype=dtype), indices(size, n).long()

    def peer():
        return torch.zeros(size, dtype=dtype).scatter_reduce_(0, index, x, "amax")

    return Problem(raise_elements, (cdiv(n, 256),), (x, index, n, 256), peer, accumulates=True)


@ridge.jit
def add_tiles(out, x, index, n, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    mask = (rows < n)[:, None] & (columns < width)[None, :]
    target = tl.load(index + rows, rows < n, 0)
    values = tl.load(x + rows[:, None] * width + columns[None, :], mask)
    tl.atomic_add(out + target[:, None] * width + columns[None, :], values, mask)


@ridge.jit
def add_flat(out, x, index, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    target = tl.load(index + i // width, i < n * width)
    tl.atomic_add(out + target * width + i % width, tl.load(x + i, i < n * width), i < n * width)


@case("atomics", (BF16, 768, "tiles"), (F32, 12, "tiles"), (F32, 100, "flat"), (F32, 3, "flat"))
def messages(dtype, width, form):
    n = (1 << 21) // width
    x, index = random(n, width, dtype=dtype), indices(n // 4, n).long()

    def peer():
        return torch.zeros(n // 4, width, dtype=dtype).index_add_(0, index, x)

    if form == "flat":
        return Problem(add_flat, (cdiv(n * width, 512),), (x, index, n, width, 512), peer, True)
    columns = min(64, ridge.next_power_of_2(width))
    grid = cdiv(n, 32), cdiv(width, columns)
    return Problem(add_tiles, grid, (x, index, n, width, 32, columns), peer, accumulates=True)


@ridge.jit
def move_in_rows(out, x, index, n, width, NAME: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    places = i // width * width + tl.load(index + i, i < n, 0)
    if NAME == "gather":
        tl.store(out + i, tl.load(x + places, i < n), i < n)
    else:
        tl.store(out + places, tl.load(x + i, i < n), i < n)


@case("flat indices", ("gather", 100), ("scatter", 4000))
def by_loaded_columns(name, width):
    x = random((1 << 19) // width, width)
    index, n = random(*x.shape).argsort(1), x.numel()

    def peer():
        return x.gather(1, index) if name == "gather" else torch.empty_like(x).scatter_(1, index, x)

    return Problem(move_in_rows, (cdiv(n, 1024),), (x, index, n, width, name, 1024), peer)


@ridge.jit
def add_partial_sums(out, x, height, width, AXIS: tl.constexpr, SIDE: tl.constexpr):
    rows = tl.program_id(0) * SIDE + tl.arange(0, SIDE)
    columns = tl.program_id(1) * SIDE + tl.arange(0, SIDE)
    mask = (rows < height)[:, None] & (columns < width)[None, :]
    sums = tl.sum(tl.load(x + rows[:, None] * width + columns[None, :], mask, 0), AXIS)
    if AXIS == 0:
        tl.atomic_add(out + columns, sums, columns < width)
    else:
        tl.atomic_add(out + rows, sums, rows < height)


@case("atomics", (0, 64), (1, 32))
def partial_sums(axis, side, height=2000, width=1500):
    x, grid = random(height, width), (cdiv(height, side), cdiv(width, side))
    arguments = x, height, width, axis, side
    return Problem(add_partial_sums, grid, arguments, lambda: x.sum(axis), accumulates=True)


@ridge.jit
def raise_peak(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_max(out, tl.max(tl.abs(tl.load(x + i, i < n, 0).to(tl.float32))))


@ridge.jit
def add_total(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + i, i < n, 0)))


@case("atomics", ("peak", BF16, 1024), ("sum", F32, 256))
def one_number(name, dtype, block, n=2_000_000):
    x = random(n, dtype=dtype) + 0.25
    peer = (lambda: x.abs().max().float()[None]) if name == "peak" else lambda: x.sum()[None]
    kernel = raise_peak if name == "peak" else add_total
    return Problem(kernel, (cdiv(n, block),), (x, n, block), peer, accumulates=True)


@ridge.jit
def count_by_atomics(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.load(x + i, i < n).to(tl.int32), 1, i < n)


@ridge.jit
def count_in_loop(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    counts = tl.zeros((BINS,), tl.int32)
    for first in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        i = first + tl.arange(0, BLOCK)
        counts += tl.histogram(tl.load(x + i, i < n, 0).to(tl.int32), BINS, mask=i < n)
    tl.atomic_add(out + tl.arange(0, BINS), counts)


@ridge.jit
def count_by_comparing(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i, bins = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, BINS)
    hits = tl.load(x + i, i < n, -1)[None, :] == bins[:, None]
    tl.atomic_add(out + bins, tl.sum(hits.to(tl.int32), 1))


@ridge.jit
def count_one(out, x):
    tl.atomic_add(out + tl.load(x + tl.program_id(0)), 1)


@ridge.jit
def count_block(out, x, BINS: tl.constexpr, BLOCK: tl.constexpr):
    values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(out + tl.arange(0, BINS), tl.histogram(values, BINS))


@case("histogram", (64, 1), (4096, 1024))
def sparse_counts(size, block, n=1 << 19):
    x = indices(size, n)
    kernel, arguments = (count_one, (x,)) if block == 1 else (count_block, (x, size, block))
    return Problem(kernel, (n // block,), arguments, lambda: x.bincount(minlength=size).int(), True)


@case(
    "histogram", ("atomics", U8, 256), ("loop", U8, 256), ("loop", I64, 2048), ("compare", I32, 64)
)
def counts(form, dtype, size, n=2_000_000):
    x = indices(size, n).to(dtype)
    kernel = {"atomics": count_by_atomics, "loop": count_in_loop}.get(form, count_by_comparing)
    grid = (128 if form == "loop" else cdiv(n, 512),)
    return Problem(kernel, grid, (x, n, size, 512), lambda: x.bincount(minlength=size), True)


@ridge.jit
def evaluate(out, x, y, n, NAME: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a = tl.load(x + i, i < n)
    if a.dtype == tl.bfloat16:
        a = a.to(tl.float32)
    if NAME == "atan2" or NAME == "fmod" or NAME == "hypot":
        a = getattr(libdevice, NAME)(a, tl.load(y + i, i < n))
    elif NAME == "sigmoid":
        a = tl.sigmoid(a)
    elif NAME == "square":
        a = libdevice.pow(a, 2.0)
    else:
        a = getattr(libdevice, NAME)(a)
    tl.store(out + i, a, i < n)


@case(
    "math",
    *[(name, F64) for name in ("log", "tanh", "erf", "sigmoid", "rsqrt", "lgamma", "cos", "atan")],
    *[(name, F32) for name in ("atan2", "fmod", "hypot", "expm1", "lgamma", "erfinv", "square")],
    *[
        (name, F32)
        for name in ("tan", "asin", "sinh", "erfc", "log10", "cos", "log", "erf", "sqrt")
    ],
    ("tanh", BF16),
)
def library(name, dtype, n=1 << 19):
    x, y = random(n, dtype=dtype) * 0.9 + 0.5, random(n, dtype=dtype) * 0.1 + 0.1
    operands, peer = (x, y) if name in ("atan2", "fmod", "hypot") else (x,), getattr(torch, name)
    return Problem(evaluate, (cdiv(n, 1024),), (x, y, n, name, 1024), lambda: peer(*operands))
