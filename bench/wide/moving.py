"""Kernels that move elements about, written as for a GPU."""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
from torch.nn import functional

import ridge
import ridge.language as tl
from ridge import cdiv

from .case import BF16, F32, I8, U8, Problem, case, indices, random, unpack


@ridge.jit
def move(out, x, n, C, H, W, FORM: tl.constexpr, BLOCK: tl.constexpr):
    """`out` is [N, C, H, W], or [N, H, W, C] for the first form."""
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    if FORM != "flip" and FORM != "heads":
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    w, h, plane, on = i % W, i // W % H, i // (W * H), i < n
    if FORM == "channels last":
        at = (i // (C * H * W) * C + i % C) * (H * W) + i // C % (H * W)
    elif FORM == "upsample":
        at = (plane * (H // 2) + h // 2) * (W // 2) + w // 2
    elif FORM == "pad":
        at = (plane * (H - 2) + h - 1) * (W - 2) + w - 1
        on &= (h >= 1) & (h < H - 1) & (w >= 1) & (w < W - 1)
    elif FORM == "reflect":
        row, column = H - 3 - tl.abs(H - 3 - tl.abs(h - 1)), W - 3 - tl.abs(W - 3 - tl.abs(w - 1))
        at = (plane * (H - 2) + row) * (W - 2) + column
    elif FORM == "flip":
        at = i - w + (W - 1 - w)
    elif FORM == "roll":
        at = i - w + (w + W - 5) % W
    elif FORM == "heads":
        at = ((plane // C * H + h) * C + plane % C) * W + w
    elif FORM == "triangle":
        at = i
        on &= w <= h
    else:
        at = ((plane * 4 + h % 2 * 2 + w % 2) * (H // 2) + h // 2) * (W // 2) + w // 2
    tl.store(out + i, tl.load(x + at, on, 0), i < n)


@case(
    "flat indices",
    *[(form, F32) for form in ("channels last", "upsample", "pad", "reflect", "flip", "roll")],
    *[("heads", BF16), ("triangle", F32), ("pixel shuffle", F32), ("pad", I8), ("upsample", BF16)],
)
def rearrange(form, dtype, n=8, c=48, h=58, w=58):
    shape, peer = {
        "channels last": ((c, h, w), lambda: x.permute(0, 2, 3, 1).contiguous()),
        "upsample": ((c, h // 2, w // 2), lambda: functional.interpolate(x, scale_factor=2)),
        "pad": ((c, h - 2, w - 2), lambda: functional.pad(x, [1] * 4)),
        "reflect": ((c, h - 2, w - 2), lambda: functional.pad(x, [1] * 4, "reflect")),
        "flip": ((c, h, w), lambda: x.flip(3)),
        "roll": ((c, h, w), lambda: x.roll(5, 3)),
        "heads": ((h, c, w), lambda: x.transpose(1, 2).contiguous()),
        "triangle": ((c, h, w), lambda: x.tril()),
        "pixel shuffle": ((4 * c, h // 2, w // 2), lambda: functional.pixel_shuffle(x, 2)),
    }[form]
    x, size = random(n, *shape, dtype=dtype), n * c * h * w
    return Problem(move, (cdiv(size, 1024),), (x, size, c, h, w, form, 1024), peer)


@ridge.jit
def pool(out, x, n, side, source, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    best = tl.full((BLOCK,), -float("inf"), tl.float32)
    for dy in tl.static_range(3):
        for dx in tl.static_range(3):
            row, column = i // side % side * STRIDE + dy - 1, i % side * STRIDE + dx - 1
            on = (i < n) & (row >= 0) & (row < source) & (column >= 0) & (column < source)
            at = (i // (side * side) * source + row) * source + column
            best = tl.maximum(best, tl.load(x + at, on, -float("inf")))
    tl.store(out + i, best, i < n)


@case("flat indices", (2,))
def max_pool(stride, side=56):
    x, n = random(4, 32, side * stride, side * stride), 128 * side * side
    arguments = x, n, side, side * stride, stride, 512
    return Problem(pool, (cdiv(n, 512),), arguments, lambda: functional.max_pool2d(x, 3, stride, 1))


@ridge.jit
def add_bias(out, x, bias, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(bias + i % width, i < n), i < n)


@case("flat indices", (F32, 3), (F32, 10), (BF16, 80), (F32, 1000))
def bias(dtype, width):
    x, b = random((1 << 20) // width, width, dtype=dtype), random(width, dtype=dtype)
    return Problem(
        add_bias, (cdiv(x.numel(), 1024),), (x, b, x.numel(), width, 1024), lambda: x + b
    )


@ridge.jit
def join_rows(out, a, b, n, first, second, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row, column = i // (first + second), i % (first + second)
    left = tl.load(a + row * first + column, (i < n) & (column < first), 0)
    right = tl.load(b + row * second + column - first, (i < n) & (column >= first), 0)
    tl.store(out + i, tl.where(column < first, left, right), i < n)


@case("flat indices", (F32, 300, 77), (BF16, 128, 64))
def concatenate(dtype, first, second, rows=4096):
    a, b = random(rows, first, dtype=dtype), random(rows, second, dtype=dtype)
    n = rows * (first + second)
    arguments = a, b, n, first, second, 1024
    return Problem(join_rows, (cdiv(n, 1024),), arguments, lambda: torch.cat([a, b], 1))


@ridge.jit
def pick(out, x, index, n, width, picks, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i // picks * width + tl.load(index + i, i < n), i < n), i < n)


@case("flat indices", (F32,), (BF16,), (I8,))
def gather(dtype, rows=1024, width=1000, picks=500):
    x, index = random(rows, width, dtype=dtype), indices(width, rows, picks).long()
    arguments = x, index, rows * picks, width, picks, 1024
    return Problem(pick, (cdiv(rows * picks, 1024),), arguments, lambda: x.gather(1, index))


@ridge.jit
def look_up_flat(out, table, index, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(index + i // width, i < n)
    tl.store(out + i, tl.load(table + row * width + i % width, i < n), i < n)


@case("flat indices", (F32, 200), (BF16, 768))
def flat_embedding(dtype, width, rows=8000):
    table, index = random(30000, width, dtype=dtype), indices(30000, rows).long()
    grid, arguments = (cdiv(rows * width, 1024),), (table, index, rows * width, width, 1024)
    return Problem(look_up_flat, grid, arguments, lambda: table.index_select(0, index))


@ridge.jit
def copy_tiles(out, x, height, width, TURNS: tl.constexpr, SIDE: tl.constexpr):
    rows = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[:, None]
    columns = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[None, :]
    mask = (rows < height) & (columns < width)
    at = columns * height + rows if TURNS else rows * width + columns
    tl.store(out + at, tl.load(x + rows * width + columns, mask), mask)


@case("narrow tiles", (F32, 2048, 32), (BF16, 1500, 64), (I8, 3000, 64), (F32, 999, 16))
def transpose(dtype, size, side):
    x, grid = random(size, size, dtype=dtype), (cdiv(size, side),) * 2
    return Problem(copy_tiles, grid, (x, size, size, True, side), lambda: x.T.contiguous())


@case("narrow tiles", (F32, 1500, 32), (I8, 3000, 64))
def copy(dtype, size, side):
    x, grid = random(size, size, dtype=dtype), (cdiv(size, side),) * 2
    return Problem(copy_tiles, grid, (x, size, size, False, side), x.clone)


@ridge.jit
def decode(out, packed, table, scales, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    code = tl.load(packed + i // 2, i < n) >> (i % 2 * 4) & 15
    tl.store(out + i, tl.load(table + code, i < n) * tl.load(scales + i // 64, i < n), i < n)


@case("packed", (BF16,))
def four_bit_table(dtype, n=1 << 21):
    packed, table, scales = random(n // 2, dtype=U8), random(16), random(n // 64, 1)

    def peer():
        return (table[unpack(packed).long()].view(-1, 64) * scales).to(dtype)

    return Problem(decode, (n // 1024,), (packed, table, scales, n, 1024), peer)


@ridge.jit
def pack_signs(out, x, n, BLOCK: tl.constexpr):
    i, bit = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 8)[None, :]
    signs = tl.load(x + i[:, None] * 8 + bit, (i < n)[:, None]) > 0
    tl.store(out + i, tl.sum(signs.to(tl.int32) << bit, 1), i < n)


@case("packed", (F32,))
def sign_bits(dtype, n=1 << 18):
    x, weights = random(n, 8, dtype=dtype), 2 ** torch.arange(8, dtype=U8)
    return Problem(
        pack_signs, (n // 128,), (x, n, 128), lambda: ((x > 0) * weights).sum(1, dtype=U8)
    )


@ridge.jit
def mix_channels(out, x, n, FORM: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if FORM == "tile":
        channel = tl.arange(0, 4)[None, :]
        values = tl.load(x + i[:, None] * 3 + channel, (i < n)[:, None] & (channel < 3), 0)
        total = tl.sum(values.to(tl.float32) * (channel + 1), 1)
    else:
        total = tl.zeros((BLOCK,), tl.float32)
        for channel in tl.static_range(3):
            total += tl.load(x + 3 * i + channel, i < n).to(tl.float32) * (channel + 1)
    tl.store(out + i, total, i < n)


@case("interleaved", (U8, "strided"), (F32, "strided"), (F32, "tile"))
def grey(dtype, form, n=1 << 19):
    x, weights = random(n, 3, dtype=dtype), torch.arange(1.0, 4)
    return Problem(mix_channels, (n // 256,), (x, n, form, 256), lambda: x.float() @ weights)


@ridge.jit
def interleave_planes(out, x, n, PLANES: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for plane in tl.static_range(PLANES):
        tl.store(out + PLANES * i + plane, tl.load(x + plane * n + i, i < n), i < n)


@case("interleaved", (U8, 3), (F32, 3), (BF16, 4), (F32, 8))
def planes(dtype, count, n=1 << 18):
    x = random(count, n, dtype=dtype)
    return Problem(interleave_planes, (n // 1024,), (x, n, count, 1024), lambda: x.T.contiguous())


@ridge.jit
def multiply_complex(out, a, b, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    p, q = tl.load(a + 2 * i, i < n), tl.load(a + 2 * i + 1, i < n)
    r, s = tl.load(b + 2 * i, i < n), tl.load(b + 2 * i + 1, i < n)
    tl.store(out + 2 * i, p * r - q * s, i < n)
    tl.store(out + 2 * i + 1, p * s + q * r, i < n)


@case("interleaved", (F32,), (torch.float64,))
def complex_product(dtype, n=300_001):
    a, b = random(2, n, 2, dtype=dtype)

    def peer():
        return torch.view_as_real(torch.view_as_complex(a) * torch.view_as_complex(b))

    return Problem(multiply_complex, (cdiv(n, 512),), (a, b, n, 512), peer)
