"""Reductions, scans and selection, written as for a GPU."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv, next_power_of_2

from .case import BF16, F32, F64, I64, Problem, case, indices, random


@ridge.jit
def along_rows(out, x, height, width, NAME: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    at, mask = rows[:, None] * width + columns, (rows < height)[:, None] & (columns < width)
    if NAME == "sum":
        tl.store(out + rows, tl.sum(tl.load(x + at, mask, 0), 1), rows < height)
    elif NAME == "argmax":
        tl.store(out + rows, tl.argmax(tl.load(x + at, mask, -float("inf")), 1), rows < height)
    elif NAME == "cumsum":
        tl.store(out + at, tl.cumsum(tl.load(x + at, mask, 0), 1), mask)
    elif NAME == "sort":
        tl.store(out + at, tl.sort(tl.load(x + at, mask, float("inf")), 1), mask)
    else:
        tl.store(out + at, tl.softmax(tl.load(x + at, mask, -float("inf")), 1), mask)


@case("short rows", *[("sum", F32, width) for width in (4, 10, 50)], ("softmax", F32, 10))
@case("short rows", ("softmax", F32, 49), ("softmax", F64, 1000), ("softmax", F32, 2501))
@case("sorting", ("argmax", F32, 8), ("argmax", BF16, 5000), ("sort", F32, 8), ("sort", F64, 100))
@case("scans", ("cumsum", F32, 3000), ("cumsum", F32, 8), ("cumsum", F64, 500), ("cumsum", I64, 64))
def rows(name, dtype, width):
    x, block = random((1 << 20) // width, width, dtype=dtype), next_power_of_2(width)
    rows = max(1024 // block, 1)
    peer = (lambda: x.sort(1)[0]) if name == "sort" else lambda: getattr(x, name)(1)
    return Problem(along_rows, (cdiv(len(x), rows),), (x, len(x), width, name, rows, block), peer)


@ridge.jit
def reduce_middle(out, x, n, depth, width, NAME: tl.constexpr, X: tl.constexpr, R: tl.constexpr):
    i, r = tl.program_id(0) * X + tl.arange(0, X)[:, None], tl.arange(0, R)[None, :]
    total = tl.full((X, R), 0 if NAME == "sum" else -float("inf"), tl.float32)
    for first in range(0, depth, R):
        mask = (i < n) & (first + r < depth)
        values = tl.load(x + i % width + width * (first + r) + i // width * width * depth, mask, 0)
        total = tl.where(
            mask, total + values if NAME == "sum" else tl.maximum(total, values), total
        )
    tl.store(out + i, (tl.sum(total, 1) if NAME == "sum" else tl.max(total, 1))[:, None], i < n)


@case("narrow tiles", ("sum", 200, 50), ("amax", 49, 512), ("sum", 8, 2048))
def middle_axis(name, depth, width):
    x = random((1 << 21) // depth // width, depth, width)
    n = len(x) * width
    arguments = x, n, depth, width, name, 64, 8
    return Problem(reduce_middle, (cdiv(n, 64),), arguments, lambda: getattr(x, name)(1))


@ridge.jit
def larger(a, b):
    return tl.where((a > b) | (a != a), a, b)


@ridge.jit
def times(a, b):
    return a * b


@ridge.jit
def fold_rows(out, x, width, NAME: tl.constexpr, R: tl.constexpr):
    total = tl.full((R,), 1 if NAME == "prod" else -float("inf"), tl.float32)
    for first in range(0, width, R):
        r = first + tl.arange(0, R)
        values = tl.load(x + tl.program_id(0) * width + r, r < width, 0)
        total = tl.where(
            r < width, total * values if NAME == "prod" else larger(total, values), total
        )
    tl.store(out + tl.program_id(0), tl.reduce(total, 0, times if NAME == "prod" else larger))


@case("narrow tiles", ("amax", 128), ("prod", 1024))
def own_combiner(name, block, height=1400, width=1000):
    x = random(height, width) * 0.01 + 1
    return Problem(fold_rows, (height,), (x, width, name, block), lambda: getattr(x, name)(1))


@ridge.jit
def across_tiles(out, x, height, width, NAME: tl.constexpr, SIDE: tl.constexpr):
    own, other = tl.program_id(0) * SIDE + tl.arange(0, SIDE), tl.arange(0, SIDE)
    total = tl.zeros((SIDE,), tl.float32)
    if NAME == "row sums":
        for first in range(0, width, SIDE):
            mask = (own < height)[:, None] & (first + other < width)[None, :]
            total += tl.sum(tl.load(x + own[:, None] * width + first + other[None, :], mask, 0), 1)
        tl.store(out + own, total, own < height)
    else:
        for first in range(0, height, SIDE):
            at = (first + other)[:, None] * width + own[None, :]
            mask = (first + other < height)[:, None] & (own < width)[None, :]
            values = tl.load(x + at, mask, 0)
            tl.store(out + at, total[None, :] + tl.cumsum(values, 0), mask)
            total += tl.sum(values, 0)


@case("narrow tiles", ("row sums", 2000), ("column scan", 1500))
def square_tiles(name, size):
    x = random(size, size)
    peer = (lambda: x.sum(1)) if name == "row sums" else lambda: x.cumsum(0)
    return Problem(across_tiles, (cdiv(size, 32),), (x, size, size, name, 32), peer)


@ridge.jit
def multiply_vector(out, w, x, n, k, TURNED: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, total = tl.program_id(0) * N + tl.arange(0, N), tl.zeros((N, K), tl.float32)
    for first in range(0, k, K):
        columns = first + tl.arange(0, K)
        at = (
            rows[:, None] + columns[None, :] * n if TURNED else rows[:, None] * k + columns[None, :]
        )
        weights = tl.load(w + at, (rows < n)[:, None] & (columns < k)[None, :], 0).to(tl.float32)
        total += weights * tl.load(x + columns, columns < k, 0).to(tl.float32)[None, :]
    tl.store(out + rows, tl.sum(total, 1), rows < n)


@case("narrow tiles", (F32, False), (F32, True), (BF16, False))
def gemv(dtype, is_turned, size=3000):
    w, x = random(size, size, dtype=dtype), random(size, dtype=dtype)
    arguments = w, x, size, size, is_turned, 32, 64
    matrix = w.T if is_turned else w
    return Problem(multiply_vector, (cdiv(size, 32),), arguments, lambda: matrix @ x)


@ridge.jit
def sum_bags(out, table, index, size, WIDTH: tl.constexpr):
    columns, total = tl.arange(0, WIDTH), tl.zeros((WIDTH,), tl.float32)
    for item in range(size):
        total += tl.load(table + tl.load(index + tl.program_id(0) * size + item) * WIDTH + columns)
    tl.store(out + tl.program_id(0) * WIDTH + columns, total)


@case("narrow tiles", (64,))
def embedding_bags(width, bags=2048, size=30):
    table, index = random(200_000, width), indices(200_000, bags, size).long()

    def peer():
        return functional.embedding_bag(index, table, mode="sum")

    return Problem(sum_bags, (bags,), (table, index, size, width), peer)


@ridge.jit
def multiply_sparse(out, starts, columns, values, x, BLOCK: tl.constexpr):
    row, total = tl.program_id(0), tl.zeros((BLOCK,), tl.float32)
    end = tl.load(starts + row + 1)
    for first in range(tl.load(starts + row), end, BLOCK):
        i = first + tl.arange(0, BLOCK)
        total += tl.load(values + i, i < end, 0) * tl.load(
            x + tl.load(columns + i, i < end), i < end, 0
        )
    tl.store(out + row, tl.sum(total))


@case("narrow tiles", (128,))
def sparse_rows(block, size=20000):
    starts = functional.pad(indices(60, size).cumsum(0), (1, 0)).int()
    columns, values, x = indices(size, int(starts[-1])), random(int(starts[-1])), random(size)
    matrix = torch.sparse_csr_tensor(starts, columns, values, (size, size), check_invariants=False)
    return Problem(
        multiply_sparse, (size,), (starts, columns, values, x, block), lambda: matrix @ x
    )


@ridge.jit
def chain(a, b, later_a, later_b):
    return a * later_a, b * later_a + later_b


@ridge.jit
def recur(out, a, b, LENGTH: tl.constexpr):
    at = tl.program_id(0) * LENGTH + tl.arange(0, LENGTH)
    tl.store(out + at, tl.associative_scan((tl.load(a + at), tl.load(b + at)), 0, chain)[1])


@case("scans", (1024,))
def recurrence(length, rows=512):
    a, b = random(rows, length) * 0.01 + 1, random(rows, length)

    def peer():
        decay = a.cumprod(1)
        return (b / decay).cumsum(1) * decay

    return Problem(recur, (rows,), (a, b, length), peer)


@ridge.jit
def choose_experts(out, x, EXPERTS: tl.constexpr, KEPT: tl.constexpr):
    experts = tl.arange(0, EXPERTS)
    scores = tl.load(x + tl.program_id(0) * EXPERTS + experts)
    for place in range(KEPT):
        best = tl.argmax(scores, 0)
        tl.store(out + tl.program_id(0) * KEPT + place, best)
        scores = tl.where(experts == best, -float("inf"), scores)


@case("sorting", (8, 2), (256, 8))
def repeated_argmax(experts, kept, tokens=4096):
    x = torch.rand(tokens, experts).argsort(1).float()
    return Problem(choose_experts, (tokens,), (x, experts, kept), lambda: x.topk(kept)[1])


@ridge.jit
def bisect(out, edges, x, n, size, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values, low, high = tl.load(x + i, i < n), tl.zeros_like(i), tl.zeros_like(i) + size
    for _ in range(STEPS):
        middle, is_open = (low + high) // 2, low < high
        is_above = tl.load(edges + middle, is_open, 0) < values
        low, high = (
            tl.where(is_open & is_above, middle + 1, low),
            tl.where(is_open & ~is_above, middle, high),
        )
    tl.store(out + i, low, i < n)


@case("sorting", (1000,))
def search(size, n=1 << 17):
    edges, x = random(size).sort()[0], random(n)
    arguments = edges, x, n, size, size.bit_length(), 256
    return Problem(bisect, (n // 256,), arguments, lambda: torch.searchsorted(edges, x))


@ridge.jit
def normalise(out, x, weight, bias, width, BLOCK: tl.constexpr):
    columns, first = tl.arange(0, BLOCK), tl.program_id(0) * width
    on = columns < width
    values = tl.load(x + first + columns, on, 0).to(tl.float32)
    centred = tl.where(on, values - tl.sum(values) / width, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(
        out + first + columns,
        scaled * tl.load(weight + columns, on) + tl.load(bias + columns, on),
        on,
    )


@case("short rows", (F32, 96), (BF16, 768), (F32, 4096))
def layer_norm(dtype, width):
    x, (weight, bias) = (
        random((1 << 21) // width, width, dtype=dtype),
        random(2, width, dtype=dtype),
    )
    arguments = x, weight, bias, width, next_power_of_2(width)
    return Problem(
        normalise, (len(x),), arguments, lambda: functional.layer_norm(x, [width], weight, bias)
    )
