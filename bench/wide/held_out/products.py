"""Decoding, small tiles of dots, and serving."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv

from ..case import BF16, F16, F32, I8, I32, Problem, case, random, random_factors, unpack


@ridge.jit
def gate_and_lift(out, x, gate, up, M, N, K, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    gates, lifts = tl.zeros((16, BN), tl.float32), tl.zeros((16, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        rows = tl.load(x + m * K + k[None, :], m < M, 0)
        gates += tl.dot(rows, tl.load(gate + n * K + k[:, None]))
        lifts += tl.dot(rows, tl.load(up + n * K + k[:, None]))
    tl.store(out + m * N + n, gates * tl.sigmoid(gates) * lifts, m < M)


@case("decoding", (BF16, 1, 5632, 2048), (F32, 2, 2816, 1024), (BF16, 8, 1024, 512))
def gated_layer(dtype, m, n, k):
    x, (gate, up) = random(m, k, dtype=dtype), random(2, n, k, dtype=dtype)

    def peer():
        return functional.silu(x @ gate.T) * (x @ up.T)

    return Problem(gate_and_lift, (n // 64,), (x, gate, up, m, n, k, 64, 64), peer)


@ridge.jit
def score_words(out, x, table, gains, words, K: tl.constexpr, ROWS: tl.constexpr):
    n, k = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, K)
    state = tl.load(x + k).to(tl.float32)
    state *= tl.rsqrt(tl.sum(state * state) / K) * tl.load(gains + k)
    rows = tl.load(table + n[:, None] * K + k[None, :], n[:, None] < words, 0)
    tl.store(out + n, tl.sum(rows.to(tl.float32) * state[None, :], 1), n < words)


@case("decoding", (BF16, 30522, 512), (F32, 5000, 256))
def logits(dtype, words, k):
    (x, gains), table = random(2, k, dtype=dtype), random(words, k, dtype=dtype)

    def peer():
        return table @ functional.rms_norm(x, (k,), gains)

    return Problem(score_words, (cdiv(words, 8),), (x, table, gains, words, k, 8), peer)


@ridge.jit
def split_decoding(out, x, w, scales, M, N, K, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    share, total = K // tl.num_programs(1), tl.zeros((16, BN), tl.float32)
    for first in range(tl.program_id(1) * share, (tl.program_id(1) + 1) * share, BK):
        k = first + tl.arange(0, BK)
        rows = tl.load(x + m % M * K + k[None, :])
        total += tl.dot(rows, tl.load(w + k[:, None] * N + n).to(rows.dtype))
    tl.atomic_add(out + m * N + n, total * tl.load(scales + n), m < M)


@case("decoding", (1, 4096, 3072), (3, 1024, 2048))
def split_bytes(m, n, k):
    x, w, scales = random(m, k), random(k, n, dtype=I8), random(n)
    weights, arguments = w * scales, (x, w, scales, m, n, k, 128, 32)
    return Problem(split_decoding, (n // 128, 4), arguments, lambda: x @ weights, accumulates=True)


@ridge.jit
def decode_groups(out, x, words, scales, zeros, M, N, K, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((16, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        fields = tl.load(words + k[:, None] // 8 * N + n) >> (k[:, None] % 8 * 4) & 15
        group = first // 128 * N + n
        scale = tl.load(scales + group)
        weights = fields.to(scale.dtype) * scale + tl.load(zeros + group)
        total += tl.dot(tl.load(x + m * K + k[None, :], m < M, 0), weights)
    tl.store(out + m * N + n, total, m < M)


@case("packed", (BF16, 1, 3584, 3584), (F32, 4, 2048, 1024), (F16, 16, 1024, 1024))
def shifted_groups(dtype, m, n, k):
    x, words = random(m, k, dtype=dtype), random(k // 8, n, dtype=I32)
    scales, zeros = random(2, k // 128, 1, n, dtype=dtype) / 8
    fields = unpack(words.T.contiguous()).T.to(dtype).reshape(-1, 128, n)
    weights = (fields * scales + zeros).view(k, n).T.contiguous()
    arguments = x, words, scales, zeros, m, n, k, 64, 64
    return Problem(decode_groups, (n // 64,), arguments, lambda: x @ weights.T)


@ridge.jit
def multiply_own(out, x, M, K, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, K, BLOCK):
        k = first + tl.arange(0, BLOCK)[None, :]
        rows = tl.load(x + m[:, None] % M * K + k, k < K, 0)
        total = tl.dot(rows, tl.trans(tl.load(x + n[:, None] % M * K + k, k < K, 0)), total)
    tl.store(out + m[:, None] * M + n[None, :], total, (m[:, None] < M) & (n[None, :] < M))


@case("dot tiles", (F32, 900, 333, 32), (BF16, 640, 1024, 64), (F32, 100, 100, 32))
def gram(dtype, m, k, block):
    x = random(m, k, dtype=dtype)
    return Problem(multiply_own, (cdiv(m, block),) * 2, (x, m, k, block), lambda: x @ x.T)


@ridge.jit
def differentiate_weights(out, dy, x, T, M, N, BLOCK: tl.constexpr, STEP: tl.constexpr):
    m, n = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    left = tl.make_block_ptr(dy, (M, T), (1, M), (m, 0), (BLOCK, STEP), (0, 1))
    right = tl.make_block_ptr(x, (T, N), (N, 1), (0, n), (STEP, BLOCK), (1, 0))
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for _ in range(0, T, STEP):
        a = tl.load(left, boundary_check=(0, 1), padding_option="zero")
        total += tl.dot(a, tl.load(right, boundary_check=(0, 1), padding_option="zero"))
        left, right = tl.advance(left, (0, STEP)), tl.advance(right, (STEP, 0))
    place = tl.make_block_ptr(out, (M, N), (N, 1), (m, n), (BLOCK, BLOCK), (1, 0))
    tl.store(place, total.to(out.dtype.element_ty), boundary_check=(0, 1))


@case("dot tiles", (F32, 1500, 384, 520), (BF16, 1024, 512, 768))
def layer_gradient(dtype, tokens, m, n):
    dy, x = random(tokens, m, dtype=dtype), random(tokens, n, dtype=dtype)
    grid, arguments = (cdiv(m, 64), cdiv(n, 64)), (dy, x, tokens, m, n, 64, 32)
    return Problem(differentiate_weights, grid, arguments, lambda: dy.T @ x)


@ridge.jit
def convolve_in_time(out, x, w, T, C, N, gap, BLOCK: tl.constexpr, STEP: tl.constexpr):
    t = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for tap in range(3):
        source = t + (tap - 1) * gap
        for first in range(0, C, STEP):
            c = first + tl.arange(0, STEP)
            rows = tl.load(x + source * C + c[None, :], (source >= 0) & (source < T), 0)
            total += tl.dot(rows, tl.load(w + (tap * C + c[:, None]) * N + n))
    tl.store(out + t * N + n, total, t < T)


@case("dot tiles", (F32, 1500, 256, 1), (BF16, 3000, 128, 4))
def dilated_convolution(dtype, length, channels, gap):
    x, w = random(length, channels, dtype=dtype), random(3, channels, channels, dtype=dtype)
    image, filters = x.T[None, :, None], w.permute(2, 1, 0)[:, :, None]
    filters = filters.contiguous(memory_format=torch.channels_last)

    def peer():
        return functional.conv2d(image, filters, None, 1, (0, gap), gap)[0, :, 0].T.contiguous()

    grid, arguments = (cdiv(length, 64), channels // 64), (x, w, length, channels, channels, gap)
    return Problem(convolve_in_time, grid, (*arguments, 64, 32), peer)


@ridge.jit
def find_nearest(out, x, codes, norms, n, count, D: tl.constexpr, BLOCK: tl.constexpr):
    i, d = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, D)
    points = tl.load(x + i[:, None] * D + d[None, :], i[:, None] < n, 0)
    least = tl.full((BLOCK,), float("inf"), tl.float32)
    for first in range(0, count, BLOCK):
        c = first + tl.arange(0, BLOCK)
        products = tl.dot(points, tl.load(codes + c[None, :] * D + d[:, None]))
        least = tl.minimum(least, tl.min(tl.load(norms + c)[None, :] - 2 * products, 1))
    tl.store(out + i, least, i < n)


@case("dot tiles", (5000, 512, 32), (500, 1024, 128))
def codebook(n, count, size):
    x, codes = random(n, size), random(count, size)
    norms = codes.square().sum(1)

    def peer():
        return torch.addmm(norms, x, codes.T, alpha=-2).amin(1)

    return Problem(find_nearest, (cdiv(n, 32),), (x, codes, norms, n, count, size, 32), peer)


@ridge.jit
def multiply_bytes(out, a, b, a_scales, b_scales, N, K, BLOCK: tl.constexpr):
    m = tl.program_id(0) // (N // BLOCK) * BLOCK + tl.arange(0, BLOCK)[:, None]
    n = tl.program_id(0) % (N // BLOCK) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.int32)
    for first in range(0, K, BLOCK):
        k = first + tl.arange(0, BLOCK)
        total += tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * N + n))
    tl.store(out + m * N + n, total * tl.load(a_scales + m) * tl.load(b_scales + n))


@case("serving", (384, 1536, 768), (64, 256, 256))
def scaled_bytes(m, n, k):
    a, b, scales = random(m, k, dtype=I8), random_factors(k, n, dtype=I8), (random(m, 1), random(n))

    def peer():
        return torch._int_mm(a, b) * scales[0] * scales[1]

    return Problem(multiply_bytes, (m // 64 * (n // 64),), (a, b, *scales, n, k, 64), peer)


@ridge.jit
def attend_in_windows(out, q, k, v, bias, heads, size, D: tl.constexpr, BLOCK: tl.constexpr):
    window, t = tl.program_id(0), tl.arange(0, BLOCK)
    at, mask = (window * size + t[:, None]) * D + tl.arange(0, D)[None, :], t[:, None] < size
    scores = tl.dot(tl.load(q + at, mask, 0), tl.load(k + at, mask, 0).T) * D**-0.5
    pairs = (window % heads * size + t[:, None]) * size + t[None, :]
    scores += tl.load(bias + pairs, mask & (t[None, :] < size), -1e4).to(tl.float32)
    p, values = tl.exp(scores - tl.max(scores, 1)[:, None]), tl.load(v + at, mask, 0)
    tl.store(out + at, tl.dot(p.to(values.dtype), values) / tl.sum(p, 1)[:, None], mask)


@case("serving", (F32, 64), (BF16, 16))
def windows(dtype, count, heads=6, size=49):
    q, k, v = random(3, count, heads, size, 32, dtype=dtype)
    bias = random(1, heads, size, size, dtype=dtype)

    def peer():
        return functional.scaled_dot_product_attention(q, k, v, bias).contiguous()

    return Problem(attend_in_windows, (count * heads,), (q, k, v, bias, heads, size, 32, 64), peer)


@ridge.jit
def attend_in_groups(out, q, k, v, length, G: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr):
    head, g, d = tl.program_id(0), tl.arange(0, 16)[:, None], tl.arange(0, D)[None, :]
    queries, total = tl.load(q + (head * G + g) * D + d, g < G, 0), tl.zeros((16, D), tl.float32)
    peak, mass = tl.full((16,), -1e30, tl.float32), tl.zeros((16,), tl.float32)
    for first in range(0, length, BLOCK):
        t = first + tl.arange(0, BLOCK)
        at, mask = (head * length + t[:, None]) * D + d, t[:, None] < length
        scores = tl.dot(queries, tl.load(k + at, mask, 0).T) * D**-0.5
        scores = tl.where(t[None, :] < length, scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        p, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * decay[:, None] + tl.dot(p.to(queries.dtype), tl.load(v + at, mask, 0))
        peak, mass = higher, mass * decay + tl.sum(p, 1)
    tl.store(out + (head * G + g) * D + d, total / mass[:, None], g < G)


@case("serving", (BF16, 3000, 4), (F32, 400, 7))
def grouped_decode(dtype, length, group, heads=8):
    q = random(1, heads, group, 128, dtype=dtype)
    k, v = random(2, 1, heads, length, 128, dtype=dtype)

    def peer():
        return functional.scaled_dot_product_attention(q, k, v).contiguous()

    return Problem(attend_in_groups, (heads,), (q, k, v, length, group, 128, 64), peer)


@ridge.jit
def step_state(out, state, decay, b, c, x, width, N: tl.constexpr, BLOCK: tl.constexpr):
    batch, n = tl.program_id(1), tl.arange(0, N)[None, :]
    d = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inputs = tl.load(x + batch * width + d)[:, None]
    old = tl.load(state + (batch * width + d[:, None]) * N + n)
    new = old * tl.exp(tl.load(decay + d[:, None] * N + n) * inputs)
    new += tl.load(b + batch * N + n) * inputs
    tl.store(out + batch * width + d, tl.sum(new * tl.load(c + batch * N + n), 1))


@case("serving", (16, 2048, 16), (2, 1024, 128))
def state_space_step(batch, width, n):
    state, decay, x = random(batch, width, n), random(width, n), random(batch, width, 1)
    b, c = random(2, batch, 1, n)

    def peer():
        return ((state * (decay * x).exp() + b * x) * c).sum(2)

    return Problem(step_state, (width // 32, batch), (state, decay, b, c, x, width, n, 32), peer)


@ridge.jit
def add_and_normalise(out, x, residual, gains, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, mask = tl.program_id(0) * width + columns, columns < width
    v = tl.load(x + at, mask, 0).to(tl.float32) + tl.load(residual + at, mask, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(v * v) / width + 1e-6)
    tl.store(out + at, v * scale * tl.load(gains + columns, mask), mask)


@case("serving", (BF16, 256, 3584), (F32, 4, 2560))
def residual_norm(dtype, rows, width):
    (x, residual), gains = random(2, rows, width, dtype=dtype), random(width, dtype=dtype)

    def peer():
        return functional.rms_norm(x + residual, (width,), gains, 1e-6)

    return Problem(add_and_normalise, (rows,), (x, residual, gains, width, 4096), peer)
