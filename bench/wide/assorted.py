"""One or two more kernels of every kind."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from .case import BF16, F16, F32, F64, I8, Problem, case, indices, random, unpack


@ridge.jit
def add_token_gradients(out, gradients, tokens, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    gradient = tl.load(gradients + row * width + columns, columns < width).to(tl.float32)
    tl.atomic_add(out + tl.load(tokens + row) * width + columns, gradient, columns < width)


@case("atomics", (BF16, 4096, 1152), (F32, 512, 200))
def embedding_gradient(dtype, rows, width, vocabulary=3000):
    x, tokens = random(rows, width, dtype=dtype), indices(vocabulary, rows)

    def peer():
        return torch.zeros(vocabulary, width).index_add_(0, tokens, x.float())

    grid = rows, cdiv(width, 128)
    return Problem(add_token_gradients, grid, (x, tokens, width, 128), peer, accumulates=True)


@ridge.jit
def keep_largest(out, x, segments, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_max(out + tl.load(segments + i, i < n), tl.load(x + i, i < n), i < n)


@case("atomics", (600_000, 4000))
def segment_maxima(n, size):
    x, segments = indices(1 << 30, n), indices(size, n).long()

    def peer():
        return torch.zeros(size, dtype=torch.int32).scatter_reduce_(0, segments, x, "amax")

    return Problem(keep_largest, (cdiv(n, 1024),), (x, segments, n, 1024), peer, accumulates=True)


@ridge.jit
def count_bytes(out, x, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    counts = tl.histogram(tl.load(x + i, i < n).to(tl.int32) % BINS, BINS, mask=i < n)
    tl.atomic_add(out + tl.arange(0, BINS), counts.to(tl.int64))


@case("histogram", (128, 3_000_001), (32, 70_000))
def byte_counts(size, n):
    x = random(n, dtype=torch.uint8) % size
    grid, arguments = (cdiv(n, 2048),), (x, n, size, 2048)
    return Problem(count_bytes, grid, arguments, lambda: x.bincount(), accumulates=True)


@ridge.jit
def activate(out, x, n, NAME: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n)
    if NAME == "mish":
        y = v * libdevice.tanh(libdevice.log1p(tl.exp(v)))
    elif NAME == "gelu":
        y = 0.5 * v * (1 + tl.erf(v / tl.sqrt(tl.full((), 2, v.dtype))))
    else:
        y = libdevice.asinh(v)
    tl.store(out + i, y, i < n)


@case("math", ("mish", F32), ("gelu", F64), ("asinh", F32))
def activation(name, dtype, n=750_000):
    x = random(n, dtype=dtype) * 8
    peer = {"mish": functional.mish, "gelu": functional.gelu, "asinh": torch.asinh}[name]
    return Problem(activate, (cdiv(n, 1024),), (x, n, name, 1024), lambda: peer(x))


@ridge.jit
def double_pixels(out, x, n, height, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column, row, plane = i % (2 * width), i // (2 * width) % (2 * height), i // (4 * width * height)
    tl.store(out + i, tl.load(x + (plane * height + row // 2) * width + column // 2, i < n), i < n)


@case("flat indices", (F32, 60))
def upsampling(dtype, side):
    x = random(4, 32, side, side, dtype=dtype)
    n = 4 * x.numel()

    def peer():
        return functional.interpolate(x, scale_factor=2)

    return Problem(double_pixels, (cdiv(n, 1024),), (x, n, side, side, 1024), peer)


@ridge.jit
def merge_heads(out, x, n, length, heads, size, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    d, rest = i % size, i // size
    head, token, batch = rest % heads, rest // heads % length, rest // (heads * length)
    tl.store(
        out + i, tl.load(x + ((batch * heads + head) * length + token) * size + d, i < n), i < n
    )


@case("flat indices", (BF16, 64), (F32, 96))
def merged_heads(dtype, size, length=384, heads=12):
    x = random(4, heads, length, size, dtype=dtype)
    grid, arguments = (cdiv(x.numel(), 1024),), (x, x.numel(), length, heads, size, 1024)
    return Problem(merge_heads, grid, arguments, lambda: x.transpose(1, 2).contiguous())


@ridge.jit
def pad_rows(out, x, n, width, margin, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row, column = i // (width + 2 * margin), i % (width + 2 * margin) - margin
    inside = (i < n) & (column >= 0) & (column < width)
    tl.store(out + i, tl.load(x + row * width + column, inside, 0), i < n)


@case("flat indices", (6000, 250))
def padding(rows, width):
    x, n = random(rows, width), rows * (width + 6)
    return Problem(
        pad_rows, (cdiv(n, 512),), (x, n, width, 3, 512), lambda: functional.pad(x, (3, 3))
    )


@ridge.jit
def expand_words(out, words, scales, width, BITS: tl.constexpr, BLOCK: tl.constexpr):
    row, k = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    FIELDS: tl.constexpr = 32 // BITS
    word = tl.load(words + row * (width // FIELDS) + k // FIELDS)
    field = (word >> (k % FIELDS * BITS)) & ((1 << BITS) - 1)
    tl.store(out + row * width + k, field * tl.load(scales + row))


@case("packed", (2, 1024, 2048), (4, 96, 512))
def unpacked_weights(bits, rows, width):
    words, scales = random(rows, width * bits // 32, dtype=torch.int32), random(rows, 1)
    grid, arguments = (rows, width // 256), (words, scales, width, bits, 256)
    return Problem(expand_words, grid, arguments, lambda: unpack(words, bits) * scales)


@ridge.jit
def multiply_nibbles(out, x, w, scales, K, ROWS: tl.constexpr, BYTES: tl.constexpr):
    n, total = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.zeros((ROWS, BYTES), tl.float32)
    for first in range(0, K // 2, BYTES):
        j = first + tl.arange(0, BYTES)[None, :]
        pair = tl.load(w + n[:, None] * (K // 2) + j)
        low, high = (pair & 15).to(tl.float32) - 8, (pair >> 4).to(tl.float32) - 8
        total += low * tl.load(x + 2 * j) + high * tl.load(x + 2 * j + 1)
    tl.store(out + n, tl.sum(total, 1) * tl.load(scales + n))


@case("packed", (3072, 5120))
def nibble_gemv(n, k):
    x, w, scales = random(k), random(n, k // 2, dtype=torch.uint8), random(n)
    weights = (unpack(w) - 8) * scales[:, None]
    return Problem(multiply_nibbles, (n // 16,), (x, w, scales, k, 16, 64), lambda: weights @ x)


@ridge.jit
def multiply_complex(out, x, y, n, BLOCK: tl.constexpr):
    i = 2 * (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    a, b = tl.load(x + i, i < n), tl.load(x + i + 1, i < n)
    c, d = tl.load(y + i, i < n), tl.load(y + i + 1, i < n)
    tl.store(out + i, a * c - b * d, i < n)
    tl.store(out + i + 1, a * d + b * c, i < n)


@case("interleaved", (F32, 900_000), (F64, 30_000))
def complex_product(dtype, n):
    x, y = random(2, n, 2, dtype=dtype)

    def peer():
        return torch.view_as_real(torch.view_as_complex(x) * torch.view_as_complex(y))

    return Problem(multiply_complex, (cdiv(n, 512),), (x, y, 2 * n, 512), peer)


@ridge.jit
def gate_pairs(out, x, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    both = 2 * columns[:, None] + tl.arange(0, 2)[None, :]
    gate, value = tl.split(tl.load(x + 2 * row * width + both, both < 2 * width).to(tl.float32))
    tl.store(out + row * width + columns, gate * tl.sigmoid(gate) * value, columns < width)


@case("interleaved", (BF16, 2880))
def paired_swiglu(dtype, width, rows=400):
    x = random(rows, width, 2, dtype=dtype)
    grid = rows, cdiv(width, 512)
    return Problem(
        gate_pairs, grid, (x, width, 512), lambda: functional.silu(x[..., 0]) * x[..., 1]
    )


@ridge.jit
def sort_rows(out, x, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)[None, :]
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]) * width + columns
    values = tl.load(x + at, columns < width, -(1 << 20))
    tl.store(out + at, tl.sort(values, 1, descending=True), columns < width)


@case("sorting", (torch.int32, 24, 32), (F32, 200, 256))
def ragged_sort(dtype, width, block, rows=2048):
    x = indices(1 << 16, rows, width).to(dtype)
    arguments = x, width, 4, block
    return Problem(sort_rows, (rows // 4,), arguments, lambda: x.sort(1, descending=True)[0])


@ridge.jit
def transpose(out, x, height, width, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    mask = (rows < height) & (columns < width)
    tl.store(out + columns * height + rows, tl.load(x + rows * width + columns, mask), mask)


@case("narrow tiles", (F32, 1500, 2100), (BF16, 640, 512))
def transposition(dtype, height, width):
    x, grid = random(height, width, dtype=dtype), (cdiv(height, 32), cdiv(width, 32))
    return Problem(transpose, grid, (x, height, width, 32), lambda: x.T.contiguous())


@ridge.jit
def average_tokens(out, x, length, width, TOKENS: tl.constexpr, BLOCK: tl.constexpr):
    batch, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, length, TOKENS):
        t = first + tl.arange(0, TOKENS)[:, None]
        mask = (t < length) & (columns[None, :] < width)
        total += tl.sum(tl.load(x + (batch * length + t) * width + columns[None, :], mask, 0), 0)
    tl.store(out + batch * width + columns, total / length, columns < width)


@case("narrow tiles", (16, 500, 1280), (8, 197, 384))
def mean_pooling(batch, length, width):
    x, grid = random(batch, length, width), (batch, cdiv(width, 64))
    return Problem(average_tokens, grid, (x, length, width, 16, 64), lambda: x.mean(1))


@ridge.jit
def multiply_batch(out, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    batch, k = tl.program_id(2), tl.arange(0, BK)
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    a += (batch * M + m[:, None] % M) * K + k[None, :]
    b += (batch * K + k[:, None]) * N + n[None, :] % N
    total = tl.zeros((BM, BN), tl.float32)
    for left in range(K, 0, -BK):
        rows = tl.load(a, k[None, :] < left, 0)
        total += tl.dot(rows, tl.load(b, k[:, None] < left, 0).to(rows.dtype))
        a += BK
        b += BK * N
    at = (batch * M + m[:, None]) * N + n[None, :]
    tl.store(out + at, total, (m[:, None] < M) & (n[None, :] < N))


def batched(dtype, weights, batch, m, n, k):
    a, b = random(batch, m, k, dtype=dtype), random(batch, k, n, dtype=weights)
    converted, rows = b.to(dtype), 16 if m < 16 else 64
    grid = cdiv(m, rows), cdiv(n, 64), batch
    return Problem(multiply_batch, grid, (a, b, m, n, k, rows, 64, 32), lambda: a @ converted)


case("decoding", (BF16, BF16, 1, 2, 6144, 2560), (F32, F32, 1, 1, 3584, 3584))(batched)
case("decoding", (F16, I8, 1, 4, 4096, 3072), (F32, F32, 8, 1, 1024, 1024))(batched)
case("dot tiles", (F32, F32, 24, 197, 197, 64), (BF16, BF16, 2, 600, 768, 768))(batched)
case("dot tiles", (F32, F32, 1, 1200, 600, 850), (F16, F16, 16, 50, 70, 90))(batched)


@ridge.jit
def attend_window(out, q, k, v, length, window, D: tl.constexpr, BLOCK: tl.constexpr):
    head, t, d = tl.program_id(1) * length, tl.arange(0, BLOCK), tl.arange(0, D)[None, :]
    start = tl.program_id(0) * BLOCK
    own = (head + start + t)[:, None] * D + d
    queries, total = tl.load(q + own), tl.zeros((BLOCK, D), tl.float32)
    peak, mass = tl.full((BLOCK,), -1e30, tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(max(0, start - window), start + BLOCK, BLOCK):
        at, age = (head + first + t)[:, None] * D + d, start - first + t[:, None] - t[None, :]
        scores = tl.dot(queries, tl.load(k + at).T) * D**-0.5
        scores = tl.where((age >= 0) & (age < window), scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        p, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * decay[:, None] + tl.dot(p.to(queries.dtype), tl.load(v + at))
        peak, mass = higher, mass * decay + tl.sum(p, 1)
    tl.store(out + own, total / mass[:, None])


@case("serving", (F32, 1024, 256), (BF16, 512, 512))
def window_attention(dtype, length, window, heads=4):
    q, k, v = random(3, 1, heads, length, 128, dtype=dtype)
    mask = torch.ones(length, length, dtype=torch.bool).tril().triu(1 - window)

    def peer():
        return functional.scaled_dot_product_attention(q, k, v, mask)

    return Problem(attend_window, (length // 64, heads), (q, k, v, length, window, 128, 64), peer)


@ridge.jit
def quantise_groups(out, x, GROUP: tl.constexpr):
    i = tl.program_id(0) * GROUP + tl.arange(0, GROUP)
    values = tl.load(x + i).to(tl.float32)
    tl.store(out + i, values * 127 / tl.max(tl.abs(values)))


@case("serving", (BF16, 16384), (F32, 512))
def group_scaling(dtype, groups):
    x = random(groups, 128, dtype=dtype)

    def peer():
        return x * 127 / x.abs().amax(1, keepdim=True)

    return Problem(quantise_groups, (groups,), (x, 128), peer)


@ridge.jit
def convolve_causally(out, x, w, length, width, TAPS: tl.constexpr, BLOCK: tl.constexpr):
    t = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for age in tl.static_range(TAPS):
        values = tl.load(x + (t - age) * width + c, (t >= age) & (t < length), 0)
        total += values.to(tl.float32) * tl.load(w + c * TAPS + TAPS - 1 - age)
    tl.store(out + t * width + c, total, t < length)


@case("serving", (F32, 1000, 1536))
def short_convolution(dtype, length, width):
    x, w = random(length, width, dtype=dtype), random(width, 1, 4, dtype=dtype)

    def peer():
        return functional.conv1d(x.T, w, padding=3, groups=width)[:, :length].T.contiguous()

    grid = cdiv(length, 32), width // 32
    return Problem(convolve_causally, grid, (x, w, length, width, 4, 32), peer)
