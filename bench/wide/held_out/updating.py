"""Atomics, histograms, math functions and selection."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from ..case import BF16, F32, F64, Problem, case, indices, random


@ridge.jit
def add_to_centroids(out, points, labels, n, size, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, BLOCK)[None, :]
    mask = (rows[:, None] < n) & (columns < size)
    values = tl.load(points + rows[:, None] * size + columns, mask).to(tl.float32)
    tl.atomic_add(out + tl.load(labels + rows, rows < n)[:, None] * size + columns, values, mask)


@case("atomics", (F32, 20000, 48, 64), (BF16, 600, 384, 512))
def centroids(dtype, n, size, block, clusters=100):
    points, labels = random(n, size, dtype=dtype), indices(clusters, n)

    def peer():
        return torch.zeros(clusters, size).index_add_(0, labels, points.float())

    arguments = points, labels, n, size, 16, block
    return Problem(add_to_centroids, (cdiv(n, 16),), arguments, peer, accumulates=True)


@ridge.jit
def add_bag_gradients(out, gradients, items, width, BAG: tl.constexpr, BLOCK: tl.constexpr):
    bag, columns = tl.program_id(0), tl.arange(0, BLOCK)
    share = tl.load(gradients + bag * width + columns, columns < width) / BAG
    for place in range(BAG):
        row = tl.load(items + bag * BAG + place)
        tl.atomic_add(out + row * width + columns, share, columns < width, sem="relaxed")


@case("atomics", (1024, 96), (128, 640))
def bag_gradient(bags, width, size=12, vocabulary=5000):
    gradients, items = random(bags, width), indices(vocabulary, bags * size)

    def peer():
        shares = (gradients / size).repeat_interleave(size, 0)
        return torch.zeros(vocabulary, width).index_add_(0, items, shares)

    arguments = gradients, items, width, size, ridge.next_power_of_2(width)
    return Problem(add_bag_gradients, (bags,), arguments, peer, accumulates=True)


@ridge.jit
def add_frames(out, frames, window, hop, SIZE: tl.constexpr):
    frame, i = tl.program_id(0), tl.arange(0, SIZE)
    tl.atomic_add(out + frame * hop + i, tl.load(frames + frame * SIZE + i) * tl.load(window + i))


@case("atomics", (1500, 512, 128), (200, 256, 100))
def overlap_add(count, size, hop):
    frames, window, length = random(count, size), random(size), (count - 1) * hop + size

    def peer():
        return functional.fold((frames * window).T, (1, length), (1, size), stride=hop).flatten()

    return Problem(add_frames, (count,), (frames, window, hop, size), peer, accumulates=True)


@ridge.jit
def splat_points(out, xs, ys, n, side, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x, y = (tl.load(xs + i, i < n) + 0.5) * side, (tl.load(ys + i, i < n) + 0.5) * side
    tl.atomic_add(out + y.to(tl.int32) * side + x.to(tl.int32), 1, i < n)


@case("atomics", (400_000, 512), (20_000, 32))
def density(n, side):
    xs, ys = random(2, n) * 0.99

    def peer():
        cells = ((ys + 0.5) * side).long() * side + ((xs + 0.5) * side).long()
        return cells.bincount(minlength=side * side)

    return Problem(splat_points, (cdiv(n, 256),), (xs, ys, n, side, 256), peer, accumulates=True)


@ridge.jit
def add_squares(out, x, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + row * width + columns, columns < width, 0).to(tl.float32)
    tl.atomic_add(out + row, tl.sum(values * values))


@case("atomics", (F32, 24, 100_000), (BF16, 300, 3000))
def split_norms(dtype, rows, width):
    x, grid = random(rows, width, dtype=dtype), (cdiv(width, 1024), rows)

    def peer():
        return torch.linalg.vector_norm(x, dim=1, dtype=F32) ** 2

    return Problem(add_squares, grid, (x, width, 1024), peer, accumulates=True)


@ridge.jit
def count_digits(out, keys, n, shift, BITS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    digits = tl.load(keys + i, i < n) >> shift & (1 << BITS) - 1
    counts = tl.histogram(digits, 1 << BITS, mask=i < n)
    tl.atomic_add(out + tl.arange(0, 1 << BITS), counts.to(tl.int64))


@case("histogram", (2_000_000, 8, 2048), (50_000, 4, 512))
def radix_digits(n, bits, block):
    keys = indices(1 << 30, n)

    def peer():
        return (keys >> 12 & 2**bits - 1).bincount()

    arguments = keys, n, 12, bits, block
    return Problem(count_digits, (cdiv(n, block),), arguments, peer, accumulates=True)


@ridge.jit
def count_by_comparing(out, experts, n, EXPERTS: tl.constexpr, BLOCK: tl.constexpr):
    i, bins = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, EXPERTS)
    hits = tl.load(experts + i, i < n, -1)[:, None] == bins[None, :]
    tl.atomic_add(out + bins, tl.sum(hits.to(tl.int32), 0))


@case("histogram", (262_144, 64), (8000, 8))
def expert_loads(n, count):
    experts = indices(count, n)
    grid, arguments = (cdiv(n, 128),), (experts, n, count, 128)
    return Problem(count_by_comparing, grid, arguments, experts.bincount, accumulates=True)


@ridge.jit
def count_per_plane(out, image, area, BLOCK: tl.constexpr):
    plane, counts = tl.program_id(0), tl.zeros((256,), tl.int32)
    for first in range(0, area, BLOCK):
        counts += tl.histogram(tl.load(image + plane * area + first + tl.arange(0, BLOCK)), 256)
    tl.store(out + plane * 256 + tl.arange(0, 256), counts)


@case("histogram", (24, 65536))
def plane_levels(planes, area):
    image = indices(256, planes, area)

    def peer():
        return torch.stack([plane.bincount() for plane in image])

    return Problem(count_per_plane, (planes,), (image, area, 1024), peer)


@ridge.jit
def price_calls(out, spot, years, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    s, t = tl.load(spot + i, i < n, 1), tl.load(years + i, i < n, 1)
    spread = 0.25 * tl.sqrt(t)
    d = (tl.log(s) + t / 16) / spread
    price = s * libdevice.normcdf(d) - tl.exp(t / -32) * libdevice.normcdf(d - spread)
    tl.store(out + i, price, i < n)


@case("math", (F64, 200_000), (F32, 10_000))
def options(dtype, n):
    spot, years = random(2, n, dtype=dtype) + 1

    def peer():
        spread = 0.25 * years.sqrt()
        d = (spot.log() + years / 16) / spread
        return spot * torch.special.ndtr(d) - (years / -32).exp() * torch.special.ndtr(d - spread)

    return Problem(price_calls, (cdiv(n, 1024),), (spot, years, n, 1024), peer)


@ridge.jit
def apply_one(out, x, n, exponent, NAME: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n, 0.5)
    if NAME == "gamma":
        y = libdevice.pow(v.to(tl.float32), exponent)
    elif NAME == "logit":
        y = tl.log(v / (1 - v))
    elif NAME == "elu":
        y = tl.where(v > 0, v, libdevice.expm1(v))
    else:
        y = libdevice.atanh(v)
    tl.store(out + i, y, i < n)


@case("math", ("gamma", F32), ("gamma", BF16), ("logit", F64), ("elu", F64), ("atanh", F32))
def one_function(name, dtype, n=500_000):
    x = random(n, dtype=dtype) * 0.98 + 0.5 * (name in ("gamma", "logit"))
    peer = {"gamma": lambda v: v**0.45, "elu": functional.elu}.get(name) or getattr(torch, name)
    return Problem(apply_one, (cdiv(n, 512),), (x, n, 0.45, name, 512), lambda: peer(x))


@ridge.jit
def embed_positions(out, length, HALF: tl.constexpr, ROWS: tl.constexpr):
    t, k = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, HALF)[None, :]
    angles = t * libdevice.pow(1000.0, -k / HALF)
    tl.store(out + t * 2 * HALF + k, tl.sin(angles), t < length)
    tl.store(out + t * 2 * HALF + HALF + k, tl.cos(angles), t < length)


@case("math", (1000, 256))
def sinusoids(length, half):
    def peer():
        angles = torch.arange(length)[:, None] * 1000.0 ** (-torch.arange(half) / half)
        return torch.cat([angles.sin(), angles.cos()], 1)

    return Problem(embed_positions, (cdiv(length, 8),), (length, half, 8), peer)


@ridge.jit
def find_kth(out, x, width, K: tl.constexpr, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + row, tl.min(tl.topk(tl.load(x + row * width + columns, columns < width, -9), K)))


@case("sorting", (F32, 300, 2000, 32), (BF16, 3000, 96, 4))
def kth_largest(dtype, rows, width, k):
    x = random(rows, width, dtype=dtype)
    arguments = x, width, k, ridge.next_power_of_2(width)
    return Problem(find_kth, (rows,), arguments, lambda: x.topk(k, sorted=False)[0].amin(1))


@ridge.jit
def accumulate_sorted(out, x, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.cumsum(tl.sort(tl.load(x + at), descending=True), 0))


@case("sorting", (64, 4096), (1000, 64))
def nucleus(rows, width):
    x = random(rows, width).softmax(1)
    return Problem(
        accumulate_sorted, (rows,), (x, width), lambda: x.sort(1, descending=True)[0].cumsum(1)
    )


@ridge.jit
def keep_best_so_far(out, x, width, K: tl.constexpr, BLOCK: tl.constexpr):
    row, best = tl.program_id(0), tl.full((K,), -9, tl.float32)
    for first in range(0, width, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        leaders = tl.topk(tl.load(x + row * width + columns, columns < width, -9), K)
        best = tl.topk(tl.join(best, leaders).reshape(2 * K), K)
    tl.store(out + row * K + tl.arange(0, K), best)


@case("sorting", (32, 20000, 16))
def streaming_top(rows, width, k):
    x = random(rows, width)
    return Problem(keep_best_so_far, (rows,), (x, width, k, 1024), lambda: x.topk(k)[0])
