"""Kernels with dots, written as for a GPU."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch

import ridge
import ridge.language as tl
from ridge import cdiv

from .case import BF16, F16, F32, I8, Problem, case, indices, random, random_factors, unpack


@ridge.jit
def matmul(
    c, a, b, M, N, K, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    SPLIT: tl.constexpr,
):  # fmt: skip
    """Programs are grouped by eight rows of tiles, and rows and columns past the end wrap."""
    pid, in_group = tl.program_id(0), 8 * tl.cdiv(N, BN)
    first = pid // in_group * 8
    height = min(tl.cdiv(M, BM) - first, 8)
    pid_m, pid_n = first + pid % in_group % height, pid % in_group // height
    k = tl.program_id(1) * BK + tl.arange(0, BK)
    a += ((pid_m * BM + tl.arange(0, BM)) % M)[:, None] * K + k[None, :]
    b += k[:, None] * b_k + ((pid_n * BN + tl.arange(0, BN)) % N)[None, :] * b_n
    exact: tl.constexpr = a.dtype.element_ty == tl.int8
    total = tl.zeros((BM, BN), tl.int32 if exact else tl.float32)
    for step in range(tl.cdiv(K, BK * SPLIT)):
        left = K - step * BK * SPLIT
        x = tl.load(a, k[None, :] < left, 0)
        total += tl.dot(x, tl.load(b, k[:, None] < left, 0).to(x.dtype))
        a += BK * SPLIT
        b += BK * SPLIT * b_k
    m, n = pid_m * BM + tl.arange(0, BM), pid_n * BN + tl.arange(0, BN)
    at, mask = c + m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    if SPLIT == 1:
        tl.store(at, total, mask)
    else:
        tl.atomic_add(at, total, mask)


def product(dtype, shape, form, tile, weights=None, split=1):
    """`form` is NT for a right operand that lies transposed, as a linear layer's weights do."""
    (m, n, k), (bm, bn, bk) = (map(int, text.split("x")) for text in (shape, tile))
    a, b = random(m, k, dtype=dtype), random_factors(n, k, dtype=weights or dtype).T
    b = b if form == "NT" else b.contiguous()
    converted, multiply = b.to(dtype), torch._int_mm if dtype == I8 else torch.mm
    grid, arguments = (cdiv(m, bm) * cdiv(n, bn), split), (m, n, k, *b.stride(), bm, bn, bk, split)
    return Problem(matmul, grid, (a, b, *arguments), lambda: multiply(a, converted), split > 1)


case(
    "decoding",
    (F32, "1x4096x4096", "NT", "16x64x64"),
    (BF16, "1x4096x4096", "NT", "16x64x128"),
    (F32, "1x4096x4096", "NN", "16x64x32"),
    (BF16, "4x4096x4096", "NT", "16x32x128"),
    (I8, "1x4096x4096", "NT", "16x64x128"),
    (F32, "2x4096x4096", "NT", "64x64x64", I8),
)(product)
case(
    "dot tiles",
    (F32, "1024x1024x1024", "NN", "32x32x32"),
    (F32, "1000x1000x1000", "NN", "128x64x32"),
    (F32, "96x96x96", "NT", "64x64x32"),
    (BF16, "256x512x512", "NT", "64x64x32"),
    (I8, "256x512x512", "NT", "64x64x64"),
)(product)
case("atomics", (F32, "256x256x4096", "NN", "64x64x32", F32, 8))(product)


@ridge.jit
def matmul4(c, a, words, scales, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each word holds eight weights along K, and each 128 along K share a scale."""
    m, k = tl.program_id(1) * BM + tl.arange(0, BM), tl.arange(0, BK)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    words += k[:, None] // 8 * N + n[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        x = tl.load(a + m[:, None] * K + (first + k)[None, :], m[:, None] < M, 0)
        fields = (tl.load(words) >> (k % 8 * 4)[:, None]) & 15
        w = (fields - 8) * tl.load(scales + first // 128 * N + n)[None, :]
        total += tl.dot(x, w.to(x.dtype))
        words += BK // 8 * N
    tl.store(c + m[:, None] * N + n[None, :], total, m[:, None] < M)


@case("packed", (1, 4096, 4096), (64, 1024, 2048))
def four_bit_gemm(m, n, k):
    """The peer reads eight times the bytes."""
    a, words, scales = random(m, k), random(k // 8, n, dtype=torch.int32), random(k // 128, n)
    w = ((unpack(words.T).T - 8) * scales.repeat_interleave(128, 0)).contiguous()
    rows = max(m, 16)
    return Problem(matmul4, (n // 64, 1), (a, words, scales, m, n, k, rows, 64, 64), lambda: a @ w)


@ridge.jit
def convolve(out, x, w, pixels, side, C: tl.constexpr, BM: tl.constexpr, BK: tl.constexpr):
    """A 3 x 3 convolution of images with their channels last, as an implicit product."""
    p, n, k = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, C), tl.arange(0, BK)
    total = tl.zeros((BM, C), tl.float32)
    for tap in range(9):
        dy, dx = tap // 3 - 1, tap % 3 - 1
        row, column = p // side % side + dy, p % side + dx
        inside = (p < pixels) & (row >= 0) & (row < side) & (column >= 0) & (column < side)
        for first in range(0, C, BK):
            at = (p + dy * side + dx)[:, None] * C + (first + k)[None, :]
            weights = tl.load(w + (tap * C + first + k)[:, None] * C + n[None, :])
            total += tl.dot(tl.load(x + at, inside[:, None], 0), weights)
    tl.store(out + p[:, None] * C + n[None, :], total, (p < pixels)[:, None])


@case("dot tiles", (4, 56, 64))
def convolution(images, side, channels):
    x, w = random(images, side, side, channels), random(3, 3, channels, channels)
    filters = w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)

    def peer():
        return torch.conv2d(x.permute(0, 3, 1, 2), filters, padding=1).permute(0, 2, 3, 1)

    pixels = images * side * side
    return Problem(convolve, (cdiv(pixels, 64),), (x, w, pixels, side, channels, 64, 32), peer)


@ridge.jit
def convolve_planes(
    out, x, w, images, C, side, filters, out_side, R: tl.constexpr, STEP: tl.constexpr,
    BY_TAPS: tl.constexpr, BLOCK: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Images have their channels first. K counts a filter's elements, or channels for each tap."""
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    image, p, q = m // (out_side * out_side), m // out_side % out_side, m % out_side
    total, blocks = tl.zeros((BLOCK, BLOCK), tl.float32), tl.cdiv(C, BK)
    for step in range(R * R * blocks if BY_TAPS else tl.cdiv(R * R * C, BK)):
        if BY_TAPS:
            channel, tap = step % blocks * BK + tl.arange(0, BK), step // blocks
            k, dy, dx = channel * R * R + tap, tap // R, tap % R
        else:
            k = step * BK + tl.arange(0, BK)
            channel, dy, dx = k // (R * R), k[None, :] // R % R, k[None, :] % R
        row, column = p * STEP + dy - R // 2, q * STEP + dx - R // 2
        inside = (image < images) & (row >= 0) & (row < side) & (column >= 0) & (column < side)
        at = ((image * C + channel[None, :]) * side + row) * side + column
        pixels = tl.load(x + at, inside & (channel[None, :] < C), 0)
        weights = tl.load(w + n * C * R * R + k[:, None], (n < filters) & (channel[:, None] < C), 0)
        total += tl.dot(pixels, weights)
    at = ((image * filters + n) * out_side + p) * out_side + q
    tl.store(out + at, total, (image < images) & (n < filters))


@case(
    "dot tiles",
    (F32, "flat", 64, 64, 28, 3, 1),
    (F32, "flat", 128, 128, 28, 3, 2),
    (F32, "flat", 256, 256, 7, 3, 1),
    (F32, "taps", 64, 64, 28, 3, 1),
    (BF16, "flat", 64, 128, 28, 3, 1),
)
def planar_convolution(dtype, form, channels, filters, side, r, step, images=4):
    x = random(images, channels, side, side, dtype=dtype)
    w, out_side = random(filters, channels, r, r, dtype=dtype), cdiv(side, step)
    grid = cdiv(images * out_side**2, 64), cdiv(filters, 64)
    arguments = x, w, images, channels, side, filters, out_side, r, step, form == "taps", 64, 32
    return Problem(convolve_planes, grid, arguments, lambda: torch.conv2d(x, w, None, step, r // 2))


@ridge.jit
def attend_pages(
    out, q, keys, values, table, pages, HEADS: tl.constexpr, GROUP: tl.constexpr,
    PAGE: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    """One program attends with the query heads that share a head of keys, padded to 16."""
    sequence, head, g, d = tl.program_id(0), tl.program_id(1), tl.arange(0, 16), tl.arange(0, D)
    at = ((sequence * HEADS + head) * GROUP + g)[:, None] * D + d[None, :]
    query = tl.load(q + at, g[:, None] < GROUP, 0)
    peak, mass = tl.full((16,), -float("inf"), tl.float32), tl.zeros((16,), tl.float32)
    total = tl.zeros((16, D), tl.float32)
    for page in range(pages):
        first = (tl.load(table + sequence * pages + page) * HEADS + head) * PAGE
        slots = (first + tl.arange(0, PAGE))[:, None] * D + d[None, :]
        scores = tl.dot(query, tl.load(keys + slots).T) * D**-0.5
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * decay[:, None] + tl.dot(weights.to(query.dtype), tl.load(values + slots))
        peak, mass = higher, mass * decay + tl.sum(weights, 1)
    tl.store(out + at, total / mass[:, None], g[:, None] < GROUP)


@case("serving", (F32, 4), (BF16, 1))
def paged_decode(dtype, group, sequences=8, pages=32):
    q, (keys, values) = random(sequences, 4, group, 128, dtype=dtype), random(2, 256, 4, 32, 128)
    keys, values, table = keys.to(dtype), values.to(dtype), indices(256, sequences, pages)

    def peer():
        k, v = (cache[table].transpose(1, 2).flatten(2, 3) for cache in (keys, values))
        return torch.nn.functional.scaled_dot_product_attention(q, k, v)

    arguments = q, keys, values, table, pages, 4, group, 32, 128
    return Problem(attend_pages, (sequences, 4), arguments, peer)


@ridge.jit
def route(out, x, w, order, experts, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """`order` lists the tokens by expert, each expert's padded to whole blocks with M."""
    block, pid_n = tl.program_id(0) // tl.cdiv(N, BN), tl.program_id(0) % tl.cdiv(N, BN)
    tokens, k = tl.load(order + block * BM + tl.arange(0, BM)), tl.arange(0, BK)
    n, is_real = pid_n * BN + tl.arange(0, BN), tokens[:, None] < M
    x += tokens[:, None] * K + k[None, :]
    w += (tl.load(experts + block) * N + n[None, :] % N) * K + k[:, None]
    total = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        rows = tl.load(x + first, is_real & (k[None, :] < K - first), 0)
        total += tl.dot(rows, tl.load(w + first, k[:, None] < K - first, 0))
    tl.store(out + tokens[:, None] * N + n[None, :], total, is_real & (n[None, :] < N))


@case("serving", (BF16, 8, 16), (F32, 512, 64))
def mixture_of_experts(dtype, m, rows, n=1024, k=1024):
    x, w, choice = random(m, k, dtype=dtype), random(8, n, k, dtype=dtype), indices(8, m)
    groups = {e: (choice == e).nonzero()[:, 0] for e in choice.unique().tolist()}
    padded = [torch.cat([g, torch.full((-len(g) % rows,), m)]) for g in groups.values()]
    order = torch.cat(padded).int()
    experts = choice[order[::rows]]

    def peer():
        out = x.new_empty(m, n)
        for expert, tokens in groups.items():
            out[tokens] = x[tokens] @ w[expert].T
        return out

    arguments = x, w, order, experts, m, n, k, rows, 64, 64
    return Problem(route, (len(experts) * cdiv(n, 64),), arguments, peer)


@ridge.jit
def attend_linearly(out, q, k, v, length, D: tl.constexpr, CHUNK: tl.constexpr):
    t, d = tl.arange(0, CHUNK), tl.arange(0, D)
    state = tl.zeros((D, D), tl.float32)
    for first in range(0, length, CHUNK):
        at = (tl.program_id(0) * length + first + t)[:, None] * D + d[None, :]
        queries, keys, values = tl.load(q + at), tl.load(k + at), tl.load(v + at)
        scores = tl.where(t[:, None] >= t[None, :], tl.dot(queries, keys.T), 0)
        result = tl.dot(queries, state.to(keys.dtype)) + tl.dot(scores.to(keys.dtype), values)
        tl.store(out + at, result)
        state += tl.dot(keys.T, values)


@case("serving", (F32, 2048), (BF16, 256))
def linear_attention(dtype, length, heads=8):
    q, k, v = random(3, heads, length // 64, 64, 64, dtype=dtype)

    def peer():
        updates = (k.mT @ v).float()
        return q @ (updates.cumsum(1) - updates).to(dtype) + (q @ k.mT).tril() @ v

    return Problem(attend_linearly, (heads,), (q, k, v, length, 64, 64), peer)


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
case(
    "dot tiles",
    (F32, F32, 700, 900, 520),
    (BF16, BF16, 100, 300, 200),
    (BF16, BF16, 2048, 1024, 256),
)(layer)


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
