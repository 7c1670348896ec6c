"""Products with quantised weights, in the layouts and spellings that checkpoints and servers use.

Each peer is a dense product with the dequantised weights, in the type of the activations.
"""

# Kernels' parameters have no Python types.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch

import ridge
import ridge.language as tl

from .case import BF16, F16, F32, I8, I32, U8, Problem, case, random, unpack

GROUP = 128


def choose_sizes(rows):
    """N and K, and the rows of a tile. A taller product is smaller, so that it takes as long."""
    return (4096, 4096, 16) if rows <= 16 else (1024, 2048, 64)


def spread(per_group, size=GROUP):
    return per_group.float().repeat_interleave(size, 0)


def against_dense(kernel, grid, x, weights, *arguments):
    """`weights` are K x N. The peer gets them along K, which is PyTorch's faster layout."""
    dense = weights.to(x.dtype).T.contiguous().T
    return Problem(kernel, grid, (x, *arguments), lambda: x @ dense)


@ridge.jit
def gptq_product(
    out, x, words, scales, zeros, groups, M, N, K, BITS: tl.constexpr, BM: tl.constexpr,
    BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Weights are packed along K and zero points along N. `groups` may give each row's group."""
    FIELDS: tl.constexpr = 32 // BITS
    m, k = tl.program_id(1) * BM + tl.arange(0, BM), tl.arange(0, BK)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    x += m[:, None] * K + k[None, :]
    words += k[:, None] // FIELDS * N + n[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        group = step * BK // 128 if groups is None else tl.load(groups + step * BK + k)[:, None]
        scale = tl.load(scales + group * N + n[None, :])
        zero = tl.load(zeros + group * (N // FIELDS) + n[None, :] // FIELDS)
        zero = (zero >> (n % FIELDS * BITS)[None, :] & 2**BITS - 1) + 1
        w = tl.load(words) >> (k % FIELDS * BITS)[:, None] & 2**BITS - 1
        total = tl.dot(tl.load(x, m[:, None] < M, 0), ((w - zero) * scale).to(scale.dtype), total)
        x += BK
        words += BK // FIELDS * N
    tl.store(out + m[:, None] * N + n[None, :], total, m[:, None] < M)


@case(
    "packed",
    *((dtype, 1, 4, order) for dtype in (F32, F16) for order in ("plain", "sorted", "shuffled")),
    (BF16, 1, 4, "plain"),
    (F32, 1, 2, "plain"),
    (F16, 1, 8, "plain"),
    *((dtype, rows, 4, "plain") for dtype in (F32, BF16) for rows in (4, 16, 64)),
    (BF16, 16, 4, "sorted"),
)
def gptq(dtype, rows, bits, order):
    (n, k, height), fields = choose_sizes(rows), 32 // bits
    x, scales = random(rows, k, dtype=dtype), random(k // GROUP, n, dtype=dtype)
    words, zeros = random(k // fields, n, dtype=I32), random(k // GROUP, n // fields, dtype=I32)
    groups = (torch.randperm(k) if order == "shuffled" else torch.arange(k)).int() // GROUP
    w = (unpack(words.T, bits).T - (unpack(zeros, bits) + 1)[groups]) * scales[groups]
    table = None if order == "plain" else groups
    arguments = words, scales, zeros, table, rows, n, k, bits, height, 64, 32
    return against_dense(gptq_product, (n // 64, 1), x, w, *arguments)


@ridge.jit
def repeat_eight_times(words):
    for _ in tl.static_range(3):
        words = tl.interleave(words, words)
    return words


@ridge.jit
def awq_product(
    out, x, words, scales, zeros, M, N, K, group_size, BM: tl.constexpr, BN: tl.constexpr,
    BK: tl.constexpr,
):  # fmt: skip
    """A word holds eight columns, the even ones in its lower half."""
    pid_m, pid_n = tl.program_id(0) // tl.cdiv(N, BN), tl.program_id(0) % tl.cdiv(N, BN)
    m, n, k = pid_m * BM + tl.arange(0, BM), pid_n * BN + tl.arange(0, BN), tl.arange(0, BK)
    word = pid_n * (BN // 8) + tl.arange(0, BN // 8)
    places = tl.reshape(tl.arange(0, 4)[:, None] + tl.arange(0, 2)[None, :] * 4, 8)
    shifts = tl.broadcast_to(places[None, :] * 4, (BK * BN // 8, 8)).reshape(BK, BN)
    x += m[:, None] * K + k[None, :]
    words += k[:, None] * (N // 8) + word[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        rows = tl.load(x, (m < M)[:, None] & (k < K)[None, :], 0)
        w = repeat_eight_times(tl.load(words, (k < K)[:, None] & (word < N // 8)[None, :], 0))
        group = (step * BK // group_size + tl.arange(0, 1))[:, None]
        is_real = group < K // group_size
        zero = tl.load(zeros + group * (N // 8) + word[None, :], is_real & (word < N // 8), 0)
        zero = tl.broadcast_to(repeat_eight_times(zero), (BK, BN))
        scale = tl.load(scales + group * N + n[None, :], is_real & (n < N), 0)
        w = ((w >> shifts & 15) - (zero >> shifts & 15)) * scale
        total = tl.dot(rows, w.to(rows.dtype), total)
        k += BK
        x += BK
        words += BK * (N // 8)
    tl.store(out + m[:, None] * N + n[None, :], total, (m < M)[:, None] & (n < N)[None, :])


@case("packed", (F32, 1), (F16, 1), (BF16, 1), (F16, 4), (BF16, 16), (BF16, 64))
def awq(dtype, rows):
    n, k, height = choose_sizes(rows)
    x, scales = random(rows, k, dtype=dtype), random(k // GROUP, n, dtype=dtype)
    words, zeros = random(k, n // 8, dtype=I32), random(k // GROUP, n // 8, dtype=I32)
    w = unpack(words) - spread(unpack(zeros))
    w = w.view(k, -1, 2, 4).transpose(2, 3).reshape(k, n) * spread(scales)
    arguments = words, scales, zeros, rows, n, k, GROUP, height, 32, 32
    return against_dense(awq_product, (n // 32,), x, w, *arguments)


@ridge.jit
def nibble_product(
    out, x, pairs, scales, table, M, N, K, w_k, w_n, HOW: tl.constexpr, BM: tl.constexpr,
    BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Each byte holds two weights along K. They index `table`, or else are offset by 8."""
    m, n = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN)
    k, half = tl.arange(0, BK), tl.arange(0, BK // 2)
    total, is_real = tl.zeros((BM, BN), tl.float32), m[:, None] < M
    x += m[:, None] * K
    for first in range(0, K, BK):
        scale = tl.load(scales + first // 128 * N + n)[:, None]
        at = pairs + n[:, None] * w_n + first // 2 * w_k
        if HOW == "two dots":
            both = tl.load(at + half[None, :] * w_k)
            even = tl.load(x + first + 2 * half[None, :], is_real, 0)
            odd = tl.load(x + first + 2 * half[None, :] + 1, is_real, 0)
            total += tl.dot(even, dequantise(both & 15, scale, table).T)
            total += tl.dot(odd, dequantise(both >> 4, scale, table).T)
        else:
            if HOW == "divide":
                w = tl.load(at + k[None, :] // 2 * w_k) >> (k % 2 * 4)[None, :] & 15
            elif HOW == "join":
                both = tl.load(at + half[None, :] * w_k)
                w = tl.join(both & 15, both >> 4).reshape(BN, BK)
            else:
                both = tl.load(at + half[None, :] * w_k)
                w = (both[:, :, None] >> (tl.arange(0, 2) * 4)[None, None, :] & 15).reshape(BN, BK)
            rows = tl.load(x + first + k[None, :], is_real, 0)
            total += tl.dot(rows, dequantise(w, scale, table).T)
    tl.store(out + m[:, None] * N + n[None, :], total, is_real)


@ridge.jit
def dequantise(fields, scale, table):
    w = fields.to(scale.dtype) - 8 if table is None else tl.load(table + fields)
    return (w * scale).to(scale.dtype)


@case(
    "packed",
    *(
        (dtype, 1, form, how, "offset")
        for dtype in (F32, BF16)
        for form in ("NT", "NN")
        for how in ("divide", "join", "third axis", "two dots")
    ),
    *((dtype, 1, "NT", how, "table") for dtype in (F32, BF16) for how in ("divide", "join")),
    (F32, 1, "NN", "divide", "table"),
    *((BF16, rows, "NT", "join", "table") for rows in (4, 16, 64)),
    (F32, 64, "NN", "two dots", "offset"),
    (BF16, 64, "NT", "two dots", "offset"),
)
def nibbles(dtype, rows, form, how, code):
    n, k, height = choose_sizes(rows)
    x, scales = random(rows, k, dtype=dtype), random(k // GROUP, n, dtype=dtype)
    pairs, table = random(n, k // 2, dtype=U8), random(16, dtype=dtype) if code == "table" else None
    w = unpack(pairs).T - 8 if table is None else table[unpack(pairs).T.long()]
    pairs = pairs.T if form == "NT" else pairs.T.contiguous()
    arguments = pairs, scales, table, rows, n, k, *pairs.stride(), how, height, 64, 128
    return against_dense(nibble_product, (n // 64, 1), x, w * spread(scales), *arguments)


@ridge.jit
def scale_sums(
    out, x, w, scales, M, N, K, w_k, w_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """The scales multiply each group's sums. Weights are bytes, or words of eight along K."""
    m, n = tl.program_id(1) * BM + tl.arange(0, BM), tl.program_id(0) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)[:, None]
        rows = tl.load(x + m[:, None] * K + k.T, m[:, None] < M, 0)
        if w.dtype.element_ty == tl.int8:
            weights = tl.load(w + k * w_k + n[None, :] * w_n)
        else:
            weights = (tl.load(w + k // 8 * w_k + n[None, :] * w_n) >> k % 8 * 4 & 15) - 8
        total += tl.dot(rows, weights.to(rows.dtype)) * tl.load(scales + first // 128 * N + n)
    tl.store(out + m[:, None] * N + n[None, :], total, m[:, None] < M)


@case(
    "packed",
    *((dtype, 1, form, bits) for dtype in (F32, BF16) for form in ("NT", "NN") for bits in (4, 8)),
    (BF16, 16, "NT", 4),
)
def scaled_sums(dtype, rows, form, bits):
    n, k, height = choose_sizes(rows)
    x, scales = random(rows, k, dtype=dtype), random(k // GROUP, n)
    stored = random(n, k, dtype=I8) if bits == 8 else random(n, k // 8, dtype=I32)
    w = (stored if bits == 8 else unpack(stored) - 8).T * spread(scales)
    stored = stored.T if form == "NT" else stored.T.contiguous()
    arguments = stored, scales, rows, n, k, *stored.stride(), height, 64, 128
    return against_dense(scale_sums, (n // 64, 1), x, w, *arguments)


@ridge.jit
def row_product(out, x, words, scales, K: tl.constexpr, BK: tl.constexpr):
    """A program for each output."""
    n, total = tl.program_id(0), tl.zeros((BK,), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        w = (tl.load(words + n * (K // 8) + k // 8, k < K, 0) >> k % 8 * 4 & 15) - 8
        scale = tl.load(scales + n * (K // 128) + k // 128, k < K, 0).to(tl.float32)
        total += tl.load(x + k, k < K, 0).to(tl.float32) * (w * scale)
    tl.store(out + n, tl.sum(total))


@case("packed", (F32, 1024), (BF16, 256), (F16, 4096))
def one_row_each(dtype, block, n=4096, k=4096):
    x, words = random(1, k, dtype=dtype), random(n, k // 8, dtype=I32)
    scales = random(n, k // GROUP, dtype=dtype)
    w = (unpack(words).T - 8) * spread(scales.T)
    return against_dense(row_product, (n,), x, w, words, scales, k, block)


@ridge.jit
def sum_fields(
    out, x, words, scales, N, K, w_k, w_n, HOW: tl.constexpr, BN: tl.constexpr, BW: tl.constexpr
):
    """Loads `BW` words of each column once, and multiplies their fields without a dot."""
    FIELDS: tl.constexpr = words.dtype.element_ty.primitive_bitwidth // 4
    n, total = tl.program_id(0) * BN + tl.arange(0, BN), tl.zeros((BN,), tl.float32)
    for first in range(0, K // FIELDS, BW):
        word = first + tl.arange(0, BW)
        w = tl.load(words + n[:, None] * w_n + word[None, :] * w_k)
        scale = tl.load(scales + first * FIELDS // 128 * N + n).to(tl.float32)
        if HOW == "third axis":
            j = tl.arange(0, FIELDS)
            rows = tl.load(x + word[:, None] * FIELDS + j[None, :]).to(tl.float32)
            fields = (w[:, :, None] >> j * 4 & 15).to(tl.float32) - 8
            total += tl.sum(tl.sum(fields * rows[None, :, :], 2), 1) * scale
        else:
            products = tl.zeros((BN, BW), tl.float32)
            for j in tl.static_range(FIELDS):
                row = tl.load(x + word * FIELDS + j).to(tl.float32)[None, :]
                fields = (w >> j * 4 & 15).to(tl.float32) - 8
                if HOW == "each":
                    total += tl.sum(fields * scale[:, None] * row, 1)
                else:
                    products += fields * row
            if HOW == "together":
                total += tl.sum(products, 1) * scale
    tl.store(out + n, total)


@case(
    "packed",
    *(
        (dtype, word, form, how)
        for dtype, word, form in [(F32, I32, "NT"), (BF16, U8, "NT"), (F16, I32, "NN")]
        for how in ("each", "together", "third axis")
    ),
)
def summed_fields(dtype, word, form, how, n=4096, k=4096):
    fields = 2 * word.itemsize
    x, scales = random(1, k, dtype=dtype), random(k // GROUP, n, dtype=dtype)
    words = random(n, k // fields, dtype=word)
    w = (unpack(words).T - 8) * spread(scales)
    words = words.T if form == "NT" else words.T.contiguous()
    arguments = words, scales, n, k, *words.stride(), how, 32, GROUP // fields
    return against_dense(sum_fields, (n // 32,), x, w, *arguments)
