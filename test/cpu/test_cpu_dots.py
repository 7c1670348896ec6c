"""Loops of dots, which the CPU merges and whose results it may write straight to memory."""

import harness
import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])
SIDE, DEPTH, PITCH = 64, 16, 400


@ridge.jit
def sum_of_dots(c, a, b, pitch, first, end, limit, FORM: tl.constexpr):
    """`k` goes from `first` to `end`. All forms but "unmasked" see no depth from `limit` on."""
    side, depth = tl.arange(0, 64), tl.arange(0, 16)
    across = side % limit if FORM == "wrapped" else side
    step: tl.constexpr = 32 if FORM == "every other" else 16
    other: tl.constexpr = 1 if FORM == "ones beyond" else 0
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(first, end, step):
        if FORM == "block pointers":
            lhs = tl.make_block_ptr(a, (64, limit), (pitch, 1), (0, k), (64, 16), (1, 0))
            rhs = tl.make_block_ptr(b, (limit, 64), (pitch, 1), (k, 0), (16, 64), (1, 0))
            acc += tl.dot(tl.load(lhs, boundary_check=(1,)), tl.load(rhs, boundary_check=(0,)))
        else:
            lhs = a + across[:, None] * pitch + (k + depth)[None, :]
            rhs = b + (k + depth)[:, None] * pitch + across[None, :]
            if FORM == "unmasked":
                acc += tl.dot(tl.load(lhs), tl.load(rhs))
            else:
                inside = k + depth < limit
                lhs = tl.load(lhs, mask=inside[None, :], other=other)
                acc += tl.dot(lhs, tl.load(rhs, mask=inside[:, None], other=other))
    tl.store(c + side[:, None] * pitch + side[None, :], acc)


def integers(*shape, dtype=np.float32, order="C"):
    reach = 128 if dtype == np.int8 else 8
    values = np.random.default_rng(shape).integers(-reach, reach, shape)
    return np.asarray(values, dtype, order=order)


@pytest.mark.parametrize(
    "form", ["masked", "unmasked", "wrapped", "block pointers", "every other", "ones beyond"]
)
def test_merged_trips_sum_what_the_loop_would(launch, form):
    a, b = integers(SIDE, PITCH), integers(PITCH, PITCH)
    for first, end, limit in (3, 3, 50), (3, 17, 50), (3, 300, 303), (7, 150, 390), (3, 380, 41):
        trips = range(first, end, DEPTH * (2 if form == "every other" else 1))
        depths = np.array([k + i for k in trips for i in range(DEPTH)], int)
        seen = depths[(depths < limit) | (form == "unmasked")]
        across = np.arange(SIDE) % (limit if form == "wrapped" else SIDE)
        want = np.full((SIDE, PITCH), 7, np.float32)
        want[:, :SIDE] = a[across][:, seen] @ b[seen][:, across]
        want[:, :SIDE] += (form == "ones beyond") * (len(depths) - len(seen))
        c = np.full_like(want, 7)
        launch(sum_of_dots, (1,), c, a, b, PITCH, first, end, limit, form)
        np.testing.assert_array_equal(c, want)


@pytest.mark.parametrize("overwritten", ["a", "b"])
def test_a_result_may_overwrite_its_operand(launch, overwritten):
    a, b = integers(PITCH, PITCH), integers(PITCH + 1, PITCH)
    want = a[:SIDE, :96] @ b[:96, :SIDE]
    # Each band of the result lands on rows that a later band has yet to read.
    c = {"a": a, "b": b}[overwritten][6:]
    launch(sum_of_dots, (1,), c, a, b, PITCH, 0, 96, 96, "unmasked")
    np.testing.assert_array_equal(c[:SIDE, :SIDE], want)


@pytest.mark.parametrize(
    ("dtype", "form", "tile"),
    [
        (np.float32, "NN", (16, 128, 8)),
        (np.float32, "NN", (128, 128, 32)),
        (np.float32, "NN", (4096, 16, 32)),
        (np.float32, "NT", (128, 128, 32)),
        (np.float32, "NN", (256, 16, 32)),
        (np.float32, "TT", (128, 128, 32)),
        (np.float32, "TN", (256, 16, 32)),
        (np.float64, "TN", (64, 128, 32)),
        (np.float16, "TN", (128, 128, 32)),
        (ml_dtypes.bfloat16, "NN", (128, 128, 32)),
        (ml_dtypes.bfloat16, "TT", (32, 128, 32)),
        (np.int8, "NN", (128, 128, 32)),
        (np.int8, "TT", (64, 8, 32)),
    ],
)
def test_every_edge_of_the_micro_kernels(launch, dtype, form, tile):
    matmul = harness.load_kernel("kernels/matmul.py")
    shapes = [(128 + m, 113 + 9 * m, 253 + m) for m in (1, 2, 3, 4, 5, 6, 31)]
    for m, n, k in [*shapes, (182, 144, 35), (50, 208, 290)]:
        a, b = (
            integers(*shape, dtype=dtype, order="C" if side == "N" else "F")
            for shape, side in zip([(m, k), (k, n)], form, strict=True)
        )
        c = np.zeros((m, n), {np.int8: np.int32, np.float64: np.float64}.get(dtype, np.float32))
        strides = [stride // x.itemsize for x in (a, b, c) for stride in x.strides]
        grid = (ridge.cdiv(m, tile[0]) * ridge.cdiv(n, tile[1]),)
        launch(matmul, grid, a, b, c, m, n, k, *strides, *tile, 8)
        np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@ridge.jit
def blocks_of_product(c, a, b, depth, shift):
    """Program `p` multiplies rows of its own by the `depth + p // 3 * shift` first rows of `b`."""
    side, k, pid = tl.arange(0, 64), tl.arange(0, 32), tl.program_id(0)
    rows, end = (pid * 64 + side)[:, None], depth + pid // 3 * shift
    acc = tl.zeros((64, 64), tl.float32)
    for first in range(0, end, 32):
        lhs = tl.load(a + rows * 400 + first + k[None, :], k[None, :] < end - first, 0)
        rhs = tl.load(b + (first + k[:, None]) * 64 + side[None, :], k[:, None] < end - first, 0)
        acc += tl.dot(lhs, rhs)
    tl.store(c + rows * 64 + side[None, :], acc)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shift", [-7, 9])
def test_a_kept_operand_serves_only_the_same_tile_in_the_same_launch(launch, dtype, shift):
    a, b = integers(9 * SIDE, PITCH, dtype=dtype), integers(PITCH, SIDE, dtype=dtype)
    for _ in range(3):
        c, b[:] = np.zeros((9 * SIDE, SIDE), np.float32), np.roll(b, 1, 0)
        launch(blocks_of_product, (9,), c, a, b, 300, shift)
        for pid in range(9):
            rows, end = slice(pid * SIDE, (pid + 1) * SIDE), 300 + pid // 3 * shift
            np.testing.assert_array_equal(
                c[rows], a[rows, :end].astype(float) @ b[:end].astype(float)
            )


@ridge.jit
def multiply_and_update(c, a, b, updated, steps):
    side = tl.arange(0, 64)
    square = side[:, None] * 64 + side[None, :]
    for _ in range(steps[0]):
        for inner in range(steps[1]):
            product = tl.dot(tl.load(a + square), tl.load(b + inner * 4096 + square))
            tl.store(c + square, tl.load(c + square) + product)
        tl.store(updated + square, tl.load(updated + square) + 1)


@pytest.mark.parametrize("is_aliased", [False, True])
def test_an_operand_that_the_kernel_changes_is_packed_again(launch, is_aliased):
    a, b, c = integers(SIDE, SIDE), integers(2, SIDE, SIDE), np.zeros((SIDE, SIDE), "f")
    want = sum(a @ (b[0] + step * is_aliased + b[1]) for step in range(5))
    launch(multiply_and_update, (1,), c, a, b, b if is_aliased else b.copy(), (5, 2))
    np.testing.assert_array_equal(c, want)


def test_an_operand_may_run_on_into_another_view_that_the_kernel_changes(device, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", device)
    a, b, c = integers(SIDE, SIDE), integers(2, SIDE, SIDE), np.zeros((SIDE, SIDE), "f")
    want = sum(a @ (b[0] + b[1] + step) for step in range(5))
    multiply_and_update[1,](c, a, b[0], b[1], (5, 2))
    np.testing.assert_array_equal(c, want)


@ridge.jit
def dequantise_and_multiply(
    c, a, words, scales, M, N, K, w_k, w_n, BITS: tl.constexpr, GROUP: tl.constexpr
):
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * 32 + tl.arange(0, 32)[None, :]
    fields: tl.constexpr = words.dtype.element_ty.primitive_bitwidth // BITS
    acc = tl.zeros((16, 32), tl.float32)
    for first in range(0, K, 128):
        k = first + tl.arange(0, 128)
        inside = (k[:, None] < K) & (n < N)
        word = tl.load(words + k[:, None] // fields * w_k + n * w_n, inside, 0)
        field = (word >> (k % fields * BITS)[:, None]) & (2**BITS - 1)
        scale = tl.load(scales + k[:, None] // GROUP * w_k + n * w_n, inside, 0)
        rows = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0)
        acc += tl.dot(rows, ((field.to(tl.float32) - 3) * scale).to(rows.dtype))
    tl.store(c + m * N + n, acc, (m < M) & (n < N))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("dtype", "word", "bits", "group"),
    [
        (np.float32, np.int32, 4, 128),
        (ml_dtypes.bfloat16, np.uint8, 4, 32),
        (np.float16, np.int32, 2, 64),
        (np.float32, np.int64, 8, 16),
    ],
)
def test_every_field_of_packed_weights_meets_its_step(launch, dtype, word, bits, group, order):
    # The longest takes more than one batch of iterations.
    for m, n, k in (1, 70, 16700), (3, 33, 300), (7, 64, 256):
        shifts = np.arange(0, 8 * np.dtype(word).itemsize, bits)
        words = np.random.default_rng(k).integers(0, 2**32, (k, n)).astype(word, order=order)
        scales, a = integers(k, n, order=order) % 4, integers(m, k, dtype=dtype)
        fields = (words[:, None] >> shifts[:, None] & 2**bits - 1).reshape(-1, n)[:k]
        c, strides = np.zeros((m, n), "f"), (n, 1) if order == "C" else (1, k)
        arguments = c, a, words, scales, m, n, k, *strides, bits, group
        launch(dequantise_and_multiply, (ridge.cdiv(n, 32),), *arguments)
        np.testing.assert_array_equal(
            c, a.astype(float) @ ((fields - 3) * scales.repeat(group, 0)[:k])
        )


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int8])
def test_a_thin_dot_takes_every_number_of_rows(launch, dtype, order):
    matmul, n, k = harness.load_kernel("kernels/matmul.py"), 1100, 150
    b = integers(k, n, dtype=dtype, order=order)
    for m in 2, 3, 4, 5, 8, 9, 15, 17:
        a = integers(m, k, dtype=dtype)
        c = np.zeros((m, n), np.int32 if dtype == np.int8 else np.float32)
        strides = [stride // x.itemsize for x in (a, b, c) for stride in x.strides]
        grid = (ridge.cdiv(m, 16) * ridge.cdiv(n, 512),)
        launch(matmul, grid, a, b, c, m, n, k, *strides, 16, 512, 64, 8)
        np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_a_thin_dot_may_have_whole_rows_of_its_operand(launch, dtype):
    matmul, n, k = harness.load_kernel("kernels/matmul.py"), 1008, 181
    b = integers(k, n, dtype=dtype)
    for m in 2, 3, 7:
        a = integers(m, k, dtype=dtype)
        c = np.zeros((m, n), np.int32 if dtype == np.int8 else np.float32)
        launch(matmul, (1,), a, b, c, m, n, k, k, 1, n, 1, n, 1, 16, 1024, 64, 8)
        np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_thin_dot_streams_megabytes_in_several_batches(launch, dtype, order):
    matmul, n, k = harness.load_kernel("kernels/matmul.py"), 304, 4720
    b = integers(k, n, dtype=dtype, order=order)
    for m in 2, 3, 7, 13:
        a = integers(m, k, dtype=dtype)
        c = np.zeros((m, n), np.int32 if dtype == np.int8 else np.float32)
        strides = [stride // x.itemsize for x in (a, b, c) for stride in x.strides]
        launch(matmul, (ridge.cdiv(n, 64),), a, b, c, m, n, k, *strides, 16, 64, 64, 8)
        np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))


@ridge.jit
def dequantise_in_halves(c, a, words, zeros, scales, ROWS: tl.constexpr, BITS: tl.constexpr):
    m, k, n = tl.arange(0, ROWS)[:, None], tl.arange(0, 32), tl.arange(0, 32)[None, :]
    fields = tl.load(words + k[:, None] // 8 * 32 + n) >> (k % 8 * 4)[:, None] & 15
    whole = fields - (tl.load(zeros + n) & 2**BITS - 1)
    weights = whole.to(a.dtype.element_ty) * tl.load(scales + n)
    tl.store(c + m * 32 + n, tl.dot(tl.load(a + m * 32 + k[None, :]), weights))


@pytest.mark.parametrize(
    ("dtype", "rows", "bits"),
    [(ml_dtypes.bfloat16, 16, 8), (ml_dtypes.bfloat16, 32, 9), (np.float16, 32, 12)],
)
def test_weights_are_rounded_after_each_operation(launch, dtype, rows, bits):
    generator = np.random.default_rng(bits)
    words, zeros = (generator.integers(2**31, size=size, dtype=np.int32) for size in ((4, 32), 32))
    scales, c = generator.uniform(-2, 2, 32).astype(dtype), np.zeros((rows, 32), np.float32)
    launch(dequantise_in_halves, (1,), c, np.eye(32, dtype=dtype), words, zeros, scales, rows, bits)
    fields = (words[:, None] >> np.arange(0, 32, 4)[:, None] & 15).reshape(32, 32)
    weights = (fields - zeros % 2**bits).astype(dtype) * scales
    np.testing.assert_array_equal(c, weights[:rows].astype(np.float32))


@ridge.jit
def convolve_lines(c, x, w, length, channels):
    """K counts the channels of one tap after another, so a row of the tile spans several taps."""
    m, n = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :]
    acc = tl.zeros((64, 32), tl.float32)
    for first in range(0, 3 * channels, 32):
        k = first + tl.arange(0, 32)
        place, has_step = m + 2 * (k // channels - 1)[None, :], k < 3 * channels
        inside = (m < length) & (place >= 0) & (place < length) & has_step[None, :]
        rows = tl.load(x + (place * channels + (k % channels)[None, :]), inside, 0)
        acc += tl.dot(rows, tl.load(w + k[:, None] * 32 + n, has_step[:, None], 0))
    tl.store(c + m * 32 + n, acc, m < length)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_rows_may_come_in_pieces(launch, dtype):
    for length, channels in (149, 48), (70, 16), (33, 20):
        x, w = integers(length, channels, dtype=dtype), integers(3, channels, 32, dtype=dtype)
        c, padded = np.zeros((length, 32), np.float32), np.pad(x.astype(float), ((2, 2), (0, 0)))
        launch(convolve_lines, (ridge.cdiv(length, 64),), c, x, w, length, channels)
        want = sum(padded[2 * tap :][:length] @ w[tap].astype(float) for tap in range(3))
        np.testing.assert_array_equal(c, want)


@ridge.jit
def layer(out, x, w, bias, residual, M, N, K):
    """Its tiles are narrow, and its programs lie on a plain grid."""
    m = tl.program_id(1) * 32 + tl.arange(0, 32)[:, None]
    n = tl.program_id(0) * 32 + tl.arange(0, 32)[None, :]
    acc, inside = tl.zeros((32, 32), tl.float32), (m < M) & (n < N)
    for first in range(0, K, 32):
        k = first + tl.arange(0, 32)
        rows = tl.load(x + m * K + k[None, :], (m < M) & (k[None, :] < K), 0)
        acc += tl.dot(rows, tl.load(w + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0))
    y = tl.maximum(acc + tl.load(bias + n, n < N), 0) + tl.load(residual + m * N + n, inside)
    tl.store(out + m * N + n, y, inside)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_an_epilogue_may_follow_each_strip(launch, is_in_place):
    for m, n, k in (301, 333, 37), (97, 70, 601), (70, 33, 0), (150, 1, 70):
        x, w = integers(m, k), integers(k + 1, n)
        bias, residual = integers(n), integers(m, n)
        want = np.maximum(x @ w[:k] + bias, 0) + residual
        out = residual if is_in_place else np.zeros((m, n), np.float16)
        launch(layer, (ridge.cdiv(n, 32), ridge.cdiv(m, 32)), out, x, w, bias, residual, m, n, k)
        np.testing.assert_array_equal(out, want.astype(out.dtype))
