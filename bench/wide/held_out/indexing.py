"""Flat indices, interleaved and packed elements, and narrow tiles."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv
from ridge.language.extra import libdevice

from ..case import BF16, F16, F32, F64, I8, I32, U8, Problem, case, indices, random, unpack


@ridge.jit
def leak_by_channel(out, x, slopes, n, area, channels, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v, slope = tl.load(x + i, i < n), tl.load(slopes + i // area % channels, i < n)
    tl.store(out + i, tl.where(v > 0, v, v * slope), i < n)


@case("flat indices", (F32, 96, 38), (BF16, 512, 10), (F32, 16, 24))
def prelu(dtype, channels, side):
    x, slopes = random(8, channels, side, side, dtype=dtype), random(channels, dtype=dtype)
    grid, arguments = (cdiv(x.numel(), 1024),), (x, slopes, x.numel(), side**2, channels, 1024)
    return Problem(leak_by_channel, grid, arguments, lambda: functional.prelu(x, slopes))


@ridge.jit
def modulate(out, x, scales, shifts, n, tokens, width, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    at = i // (tokens * width) * width + i % width
    y = tl.load(x + i, i < n) * (1 + tl.load(scales + at, i < n)) + tl.load(shifts + at, i < n)
    tl.store(out + i, y, i < n)


@case("flat indices", (BF16, 256, 1152), (F32, 77, 200))
def modulation(dtype, tokens, width):
    x, (scales, shifts) = random(4, tokens, width, dtype=dtype), random(2, 4, 1, width, dtype=dtype)
    grid, arguments = (cdiv(x.numel(), 2048),), (x, scales, shifts, x.numel(), tokens, width, 2048)
    return Problem(modulate, grid, arguments, lambda: torch.addcmul(shifts, x, 1 + scales))


@ridge.jit
def crop(out, x, n, side, kept, margin, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    plane, row, column = i // (kept * kept), i // kept % kept + margin, i % kept + margin
    tl.store(out + i, tl.load(x + (plane * side + row) * side + column, i < n), i < n)


@case("flat indices", (F32, 24, 256, 224), (U8, 96, 256, 224), (F32, 600, 40, 32))
def centre_crop(dtype, planes, side, kept):
    x, margin, n = random(planes, side, side, dtype=dtype), (side - kept) // 2, planes * kept**2

    def peer():
        return x[:, margin:-margin, margin:-margin].contiguous()

    return Problem(crop, (cdiv(n, 1024),), (x, n, side, kept, margin, 1024), peer)


@ridge.jit
def share_heads(out, kv, n, head_size, group, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(kv + i // (head_size * group) * head_size + i % head_size), i < n)


@case("flat indices", (BF16, 128, 4), (F32, 80, 2))
def repeated_heads(dtype, size, group):
    kv = random(4096, size, dtype=dtype)
    n = kv.numel() * group
    arguments = kv, n, size, group, 512
    return Problem(share_heads, (n // 512,), arguments, lambda: kv.repeat_interleave(group, 0))


@ridge.jit
def average_squares(out, x, n, side, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    corner, total = i // side * 4 * side + i % side * 2, tl.zeros((BLOCK,), tl.float32)
    for row in range(2):
        for column in range(2):
            total += tl.load(x + corner + row * 2 * side + column, i < n)
    tl.store(out + i, total / 4, i < n)


@case("flat indices", (F32, 28), (BF16, 7))
def average_pool(dtype, side):
    x = random(300_000 // side**2, 2 * side, 2 * side, dtype=dtype)
    n = x.numel() // 4
    return Problem(
        average_squares, (cdiv(n, 256),), (x, n, side, 256), lambda: functional.avg_pool2d(x, 2)
    )


@ridge.jit
def rotate_pairs(out, x, cosines, sines, tokens, PAIRS: tl.constexpr, ROWS: tl.constexpr):
    t, k = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, PAIRS)[None, :]
    at, mask = ((tl.program_id(1) * tokens + t) * PAIRS + k) * 2, t < tokens
    even, odd = tl.load(x + at, mask).to(tl.float32), tl.load(x + at + 1, mask).to(tl.float32)
    c, s = tl.load(cosines + t * PAIRS + k, mask), tl.load(sines + t * PAIRS + k, mask)
    tl.store(out + at, even * c - odd * s, mask)
    tl.store(out + at + 1, even * s + odd * c, mask)


@case("interleaved", (F32, 700, 32), (BF16, 1000, 64), (F32, 50, 16))
def rotary_by_head(dtype, tokens, pairs, heads=16):
    x, (c, s) = random(heads, tokens, pairs, 2, dtype=dtype), random(2, tokens, pairs)
    turns = torch.complex(c, s)

    def peer():
        return torch.view_as_real(torch.view_as_complex(x.float()) * turns).to(dtype)

    return Problem(rotate_pairs, (cdiv(tokens, 16), heads), (x, c, s, tokens, pairs, 16), peer)


@ridge.jit
def measure_complex(out, z, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    parts = tl.load(z + 2 * i[:, None] + tl.arange(0, 2)[None, :], i[:, None] < n)
    tl.store(out + i, tl.sqrt(tl.sum(parts * parts, 1)), i < n)


@case("interleaved", (F32, 500_000), (F64, 20_000))
def magnitudes(dtype, n):
    z = random(n, 2, dtype=dtype)
    return Problem(measure_complex, (cdiv(n, 512),), (z, n, 512), torch.view_as_complex(z).abs)


@ridge.jit
def split_bands(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    pairs = tl.load(x + 2 * tl.program_id(0) * BLOCK + tl.arange(0, 2 * BLOCK))
    even, odd = tl.split(pairs.reshape(BLOCK, 2))
    tl.store(out + i, even + odd)
    tl.store(out + n + i, even - odd)


@case("interleaved", (F32, 1 << 19), (F16, 1 << 16))
def haar_step(dtype, n):
    x = random(2 * n, dtype=dtype)

    def peer():
        return torch.cat([x[::2] + x[1::2], x[::2] - x[1::2]])

    return Problem(split_bands, (n // 256,), (x, n, 256), peer)


@ridge.jit
def blend(out, rgba, n, BLOCK: tl.constexpr):
    pixel, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)
    colours = tl.load(rgba + 4 * pixel + channel[None, :], pixel < n)
    alpha = tl.load(rgba + 4 * pixel + 3, pixel < n)
    tl.store(out + 4 * pixel + channel[None, :], colours * alpha, pixel < n)


@case("interleaved", (300_000,))
def premultiplied(n):
    rgba = random(n, 4)
    return Problem(blend, (cdiv(n, 256),), (rgba, n, 256), lambda: rgba * rgba[:, 3:])


@ridge.jit
def look_up_packed(out, table, scales, tokens, width, BLOCK: tl.constexpr):
    row, k = tl.load(tokens + tl.program_id(0)), tl.arange(0, BLOCK)
    nibbles = tl.load(table + row * (width // 2) + k // 2, k < width) >> (k % 2 * 4) & 15
    values = (nibbles.to(tl.float32) - 8) * tl.load(scales + row)
    tl.store(out + tl.program_id(0) * width + k, values, k < width)


@case("packed", (2000, 768), (300, 128))
def packed_embedding(count, width, vocabulary=20000):
    table, scales = random(vocabulary, width // 2, dtype=U8), random(vocabulary, 1)
    tokens, weights = indices(vocabulary, count), (unpack(table) - 8) * scales
    arguments = table, scales, tokens, width, ridge.next_power_of_2(width)
    return Problem(look_up_packed, (count,), arguments, lambda: weights.index_select(0, tokens))


@ridge.jit
def restore_cache(out, codes, scales, zeros, rows, SIZE: tl.constexpr, ROWS: tl.constexpr):
    r, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, SIZE)[None, :]
    words = tl.load(codes + r * (SIZE // 16) + d // 16, r < rows)
    values = (words >> (d % 16 * 2) & 3) * tl.load(scales + r, r < rows)
    tl.store(out + r * SIZE + d, values + tl.load(zeros + r, r < rows), r < rows)


@case("packed", (BF16, 16000), (F32, 500))
def two_bit_cache(dtype, rows, size=128):
    codes, (scales, zeros) = random(rows, size // 16, dtype=I32), random(2, rows, 1, dtype=dtype)
    fields = unpack(codes, 2).to(dtype)
    grid, arguments = (cdiv(rows, 32),), (codes, scales, zeros, rows, size, 32)
    return Problem(restore_cache, grid, arguments, lambda: torch.addcmul(zeros, fields, scales))


@ridge.jit
def unpermute(out, y, places, weights, width, TOP: tl.constexpr, BLOCK: tl.constexpr):
    token, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for k in tl.static_range(TOP):
        row = tl.load(y + tl.load(places + token * TOP + k) * width + columns, columns < width)
        total += row.to(tl.float32) * tl.load(weights + token * TOP + k)
    tl.store(out + token * width + columns, total, columns < width)


@case("narrow tiles", (F32, 512, 1408, 2), (BF16, 64, 2048, 6))
def combined_experts(dtype, tokens, width, top):
    y, weights = random(tokens * top, width, dtype=dtype), random(tokens, top, dtype=dtype)
    places = torch.randperm(tokens * top).view(tokens, top)

    def peer():
        return functional.embedding_bag(places, y, mode="sum", per_sample_weights=weights)

    grid = tokens, cdiv(width, 128)
    return Problem(unpermute, grid, (y, places, weights, width, top, 128), peer)


@ridge.jit
def vary_columns(out, x, height, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    sums, squares = tl.zeros((ROWS, BLOCK), tl.float32), tl.zeros((ROWS, BLOCK), tl.float32)
    for first in range(0, height, ROWS):
        rows = first + tl.arange(0, ROWS)[:, None]
        v = tl.load(x + rows * width + columns, (rows < height) & (columns < width), 0)
        sums += v
        squares += v.to(tl.float32) * v
    mean = tl.sum(sums, 0) / height
    tl.store(out + columns, tl.sum(squares, 0) / height - mean * mean, columns < width)


@case("narrow tiles", (F32, 6000, 320), (BF16, 256, 2000))
def column_variance(dtype, height, width):
    x = random(height, width, dtype=dtype)
    arguments = x, height, width, 64, 16
    return Problem(vary_columns, (cdiv(width, 16),), arguments, lambda: x.var(0, correction=0))


@ridge.jit
def quantise_columns(out, x, scales, height, width, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    mask = (rows < height) & (columns < width)
    values = tl.load(x + rows * width + columns, mask) * tl.load(scales + columns, columns < width)
    tl.store(out + columns * height + rows, libdevice.rint(values), mask)


@case("narrow tiles", (1100, 1400), (128, 256))
def transposed_bytes(height, width):
    x, scales = random(height, width), random(width) * 400

    def peer():
        return (x * scales).round_().to(I8).T.contiguous()

    grid = cdiv(height, 64), cdiv(width, 64)
    return Problem(quantise_columns, grid, (x, scales, height, width, 64), peer)


@ridge.jit
def pad_sequences(out, tokens, starts, longest, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    sequence, t = tl.program_id(0), tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)[None, :]
    start, end = tl.load(starts + sequence), tl.load(starts + sequence + 1)
    values = tl.load(tokens + (start + t) * width + columns, start + t < end, 0)
    tl.store(out + (sequence * longest + t) * width + columns, values, t < longest)


@case("narrow tiles", (BF16, 16, 1024), (F32, 48, 128))
def padded_batch(dtype, count, width, longest=120):
    lengths = [longest, *(indices(longest, count - 1) + 1).tolist()]
    tokens, starts = random(sum(lengths), width, dtype=dtype), torch.tensor([0, *lengths]).cumsum(0)
    pieces, grid = list(tokens.split(lengths)), (count, cdiv(longest, 32), width // 64)

    def peer():
        return torch.nn.utils.rnn.pad_sequence(pieces, batch_first=True)

    return Problem(pad_sequences, grid, (tokens, starts, longest, width, 32, 64), peer)


@ridge.jit
def differentiate_softmax(out, y, dy, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)[None, :]
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]) * width + columns
    p = tl.load(y + at, columns < width, 0).to(tl.float32)
    gradient = tl.load(dy + at, columns < width, 0).to(tl.float32)
    tl.store(out + at, p * (gradient - tl.sum(p * gradient, 1)[:, None]), columns < width)


@case("short rows", (F32, 4096, 197), (BF16, 8192, 60))
def softmax_gradient(dtype, rows, width):
    y, dy = random(rows, width, dtype=dtype).softmax(1), random(rows, width, dtype=dtype)
    arguments = y, dy, width, 4, ridge.next_power_of_2(width)

    def peer():
        return torch._softmax_backward_data(dy, y, 1, dtype)

    return Problem(differentiate_softmax, (rows // 4,), arguments, peer)
