"""The third of the cases that is set aside. Do not work on the compiler with their times in view:
they show whether a gain carries over to kernels that nobody has looked at.
"""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from .case import BF16, F16, F32, F64, I8, Problem, case, indices, random, unpack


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


@ridge.jit
def linear(out, x, w, bias, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)[None, :]
        rows = tl.load(x + m[:, None] * K + k, (m[:, None] < M) & (k < K), 0)
        weights = tl.load(w + n[:, None] * K + k, (n[:, None] < N) & (k < K), 0)
        total = tl.dot(rows, tl.trans(weights.to(rows.dtype)), total)
    y = tl.maximum(total + tl.load(bias + n, n < N)[None, :], 0)
    tl.store(out + m[:, None] * N + n[None, :], y, (m[:, None] < M) & (n[None, :] < N))


def layer(dtype, weights, m, n, k):
    x, w, bias = random(m, k, dtype=dtype), random(n, k, dtype=weights), random(n, dtype=dtype)
    converted, rows = w.to(dtype), 16 if m < 16 else 32

    def peer():
        return torch.nn.functional.linear(x, converted, bias).relu_()

    return Problem(linear, (cdiv(m, rows), cdiv(n, 32)), (x, w, bias, m, n, k, rows, 32, 64), peer)


case("decoding", (F16, F16, 1, 5120, 3000), (F32, F32, 3, 2048, 5632), (BF16, I8, 1, 4096, 4096))(
    layer
)
case("dot tiles", (F32, F32, 700, 900, 520), (BF16, BF16, 100, 300, 200))(layer)


@ridge.jit
def differentiate(out, q, k, v, do, logs, deltas, length, D: tl.constexpr, BLOCK: tl.constexpr):
    """The gradient of attention's keys."""
    head, t, d = tl.program_id(1) * length, tl.arange(0, BLOCK), tl.arange(0, D)[None, :]
    own = (head + tl.program_id(0) * BLOCK + t)[:, None] * D + d
    keys, values, total = tl.load(k + own), tl.load(v + own), tl.zeros((BLOCK, D), tl.float32)
    for first in range(0, length, BLOCK):
        rows = head + first + t
        queries, given = tl.load(q + rows[:, None] * D + d), tl.load(do + rows[:, None] * D + d)
        p = tl.exp(tl.dot(keys, queries.T) - tl.load(logs + rows)[None, :])
        ds = p * (tl.dot(values, given.T) - tl.load(deltas + rows)[None, :])
        total += tl.dot(ds.to(keys.dtype), queries)
    tl.store(out + own, total)


@case("serving", (F32, 1024), (BF16, 128))
def attention_backward(dtype, length, heads=4):
    q, k, v, do = random(4, heads, length, 64, dtype=dtype)
    scores = q.float() @ k.float().mT
    logs, deltas = scores.logsumexp(2), (scores.softmax(2) @ v.float() * do).sum(2)

    def peer():
        ds = (k @ q.mT - logs[:, None]).exp_() * (v @ do.mT - deltas[:, None])
        return ds.to(dtype) @ q

    arguments = q, k, v, do, logs, deltas, length, 64, 64
    return Problem(differentiate, (length // 64, heads), arguments, peer)


@ridge.jit
def multiply_scaled(out, a, b, a_scales, b_scales, N, K, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    k, total = tl.arange(0, BLOCK), tl.zeros((BLOCK, BLOCK), tl.int32)
    for first in range(0, K, BLOCK):
        total += tl.dot(
            tl.load(a + m * K + first + k[None, :]), tl.load(b + (first + k[:, None]) * N + n)
        )
    tl.store(out + m * N + n, total * tl.load(a_scales + m) * tl.load(b_scales + n))


@case("serving", (512, 512, 1024))
def quantised_gemm(m, n, k):
    """The peer multiplies in fp32, which PyTorch does well on every processor."""
    a, b, scales = random(m, k, dtype=I8), random(k, n, dtype=I8), (random(m, 1), random(n))
    x, w = a * scales[0], b * scales[1]
    return Problem(multiply_scaled, (m // 64, n // 64), (a, b, *scales, n, k, 64), lambda: x @ w)
