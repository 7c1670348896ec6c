"""Products of a few rows with quantised weights, which the CPU unpacks and scales as it goes."""

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])
SHIFTS = np.arange(0, 32, 4, dtype=np.uint32)


def pack(fields, axis):
    words = np.moveaxis(fields, axis, -1).astype(np.uint32)
    words = np.bitwise_or.reduce(words.reshape(len(words), -1, 8) << SHIFTS, 2)
    return np.ascontiguousarray(np.moveaxis(words, -1, axis)).view(np.int32)


@ridge.jit
def with_zero_points(c, a, words, zeros, scales, M, N, K, AXIS: tl.constexpr):
    """The words of the weights lie along K as in GPTQ, or along N as in AWQ."""
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
    acc = tl.zeros((16, 64), tl.float32)
    for first in range(0, K, 32):
        k, group = first + tl.arange(0, 32), first // 64
        if AXIS == 0:
            fields = tl.load(words + k[:, None] // 8 * N + n) >> (k[:, None] % 8 * 4) & 15
        else:
            fields = tl.load(words + k[:, None] * (N // 8) + n // 8) >> (n % 8 * 4) & 15
        zero = tl.load(zeros + group * (N // 8) + n // 8) >> (n % 8 * 4) & 15
        weights = (fields - zero).to(a.dtype.element_ty) * tl.load(scales + group * N + n)
        acc += tl.dot(tl.load(a + m % M * K + k[None, :]), weights)
    tl.store(c + m * N + n, acc, m < M)


def draw_weights(n, k):
    generator = np.random.default_rng(n)
    return generator.integers(16, size=(k, n)), generator.integers(16, size=(k // 64, n))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_each_weight_has_its_zero_point_and_is_rounded_once(launch, dtype, axis):
    """Each row picks one weight of each column, so no sum hides an error."""
    n, k = 1088, 128
    (fields, zeros), generator = draw_weights(n, k), np.random.default_rng(1)
    scales = np.ldexp(generator.uniform(-1, 1, zeros.shape), generator.integers(-22, 9, n))
    scales = scales.astype(dtype)
    weights = (fields - zeros.repeat(64, 0)).astype(dtype) * scales.repeat(64, 0)
    for m in 2, 3, 7, 13:
        picked, c = generator.permutation(k)[:m], np.zeros((m, n), np.float32)
        a = np.eye(k, dtype=dtype)[picked]
        arguments = c, a, pack(fields, axis), pack(zeros, 1), scales, m, n, k, axis
        launch(with_zero_points, (n // 64,), *arguments)
        np.testing.assert_array_equal(c, weights[picked].astype(np.float32))


@pytest.mark.parametrize(
    ("dtype", "scale", "each"),
    [
        (np.float16, 5000, np.inf),
        (np.float16, 4096, 15 * 4096),
        (np.float16, np.inf, np.inf),
        (ml_dtypes.bfloat16, 2.0**115, 15 * 2.0**115),
    ],
)
def test_a_huge_scale_overflows_only_if_its_weights_do(launch, dtype, scale, each):
    n, k, m = 1088, 128, 2
    scales, c = np.ones((2, n), dtype), np.zeros((m, n), np.float32)
    scales[:, 700] = scale
    words, zeros = np.full((k // 8, n), -1, np.int32), np.zeros((2, n // 8), np.int32)
    a = np.ones((m, k), dtype)
    launch(with_zero_points, (n // 64,), c, a, words, zeros, scales, m, n, k, 0)
    np.testing.assert_array_equal(c[1], k * np.where(np.arange(n) == 700, each, 15))


@ridge.jit
def sum_scaled(c, x, words, scales, N, K, w_n, w_k, FORM: tl.constexpr, BK: tl.constexpr):
    n, acc = tl.program_id(0) * 16 + tl.arange(0, 16), tl.zeros((16,), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)[None, :]
        inside, row = (n[:, None] < N) & (k < K), tl.load(x + k, k < K, 0)
        word = tl.load(words + n[:, None] * w_n + k // 8 * w_k, inside, 0)
        weights = (word >> (k % 8 * 4) & 15).to(tl.float32) - 8
        if FORM == "sums":
            acc += tl.sum(weights * row, 1) * tl.load(scales + first // 128 * N + n, n < N, 0)
        else:
            scale = tl.load(scales + k // 32 * N + n[:, None], inside, 0)
            acc += tl.sum(weights * row * scale if FORM == "products" else weights * scale * row, 1)
    tl.store(c + n, acc, n < N)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("form", "depth"), [("weights", 128), ("products", 64), ("sums", 32)])
def test_scales_may_come_before_or_after_the_vector(launch, form, depth, order):
    n, k, generator = 301, 424, np.random.default_rng(0)
    fields, x = generator.integers(16, size=(n, k)), generator.integers(-9, 9, k).astype("f")
    words, c = np.asarray(pack(fields, 1), order=order), np.zeros(n, np.float32)
    scales = generator.integers(-5, 5, (14, n)).astype(np.float32)
    strides = [stride // 4 for stride in words.strides]
    launch(sum_scaled, (ridge.cdiv(n, 16),), c, x, words, scales, n, k, *strides, form, depth)
    weights = (fields - 8) * scales.repeat(128 if form == "sums" else 32, 0)[:k].T
    np.testing.assert_array_equal(c, weights @ x)


@ridge.jit
def with_spare_scales(c, a, words, scales, spare, N, GROUP: tl.constexpr):
    n, k = tl.arange(0, 64)[None, :], tl.arange(0, 256)[:, None]
    fields = tl.load(words + k // 8 + n * 32) >> (k % 8 * 4) & 15
    scale = tl.load(scales + k // GROUP + n * (256 // GROUP), mask=n < N, other=tl.load(spare + n))
    tl.store(c + n, tl.dot(tl.load(a + k.T), fields.to(tl.float32) * scale))


@pytest.mark.parametrize("group", [64, 128, 256])
def test_scales_that_fall_back_on_a_tile(launch, group):
    rng = np.random.default_rng(group)
    fields, c = rng.integers(0, 16, (64, 256)), np.zeros(64, np.float32)
    a, scales, spare = (
        rng.integers(-3, 4, shape).astype(np.float32) for shape in [256, (64, 256 // group), 64]
    )
    launch(with_spare_scales, (1,), c, a, pack(fields, 1), scales, spare, 50, group)
    used = np.where(np.arange(64)[:, None] < 50, scales, spare[:, None]).repeat(group, 1)
    np.testing.assert_array_equal(c, fields * used @ a)


@ridge.jit
def scaled_floats(c, a, b, scale):
    n, k = tl.arange(0, 64)[None, :], tl.arange(0, 64)[:, None]
    tl.store(c + n, tl.dot(tl.load(a + k.T), tl.load(b + k * 64 + n) * scale))


@pytest.mark.parametrize("activation, weight", [(1e10, 1e30), (1e-20, 1e-30)])
def test_a_scale_keeps_floats_in_range(launch, activation, weight):
    a, b = np.full(64, activation, np.float32), np.full((64, 64), weight, np.float32)
    c = np.zeros(64, np.float32)
    launch(scaled_floats, (1,), c, a, b, 1 / weight)
    np.testing.assert_allclose(c, 64 * activation, rtol=1e-5)


@ridge.jit
def scaled_sums(c, a, b, scale, K, SCALED: tl.constexpr):
    n, total = tl.arange(0, 64), tl.zeros((64,), tl.float32)
    for first in range(0, K, 32):
        k = first + tl.arange(0, 32)[:, None]
        products = tl.load(a + k) * tl.load(b + k * 64 + n[None, :])
        total += tl.sum(products, 0) * scale if SCALED == "sums" else tl.sum(products * scale, 0)
    tl.store(c + n, total)


@pytest.mark.parametrize("scaled", ["sums", "products"])
def test_a_scale_does_not_move_into_a_matrix_of_floats(launch, scaled):
    """The product of a weight and the scale would overflow, or underflow."""
    for weight in 2.0**70, 2.0**-80:
        a, b = np.full(96, 1 / weight, np.float32), np.full((96, 64), weight, np.float32)
        c = np.zeros(64, np.float32)
        launch(scaled_sums, (1,), c, a, b, weight, 96, scaled)
        np.testing.assert_array_equal(c, np.float32(96 * weight))


@ridge.jit
def by_table(c, a, pairs, table, scales, M, N, K, w_k, w_n, FORM: tl.constexpr):
    """Each byte holds two indices along K."""
    m, n = tl.arange(0, 16)[:, None], tl.program_id(0) * 32 + tl.arange(0, 32)[None, :]
    acc, half = tl.zeros((16, 32), tl.float32), tl.arange(0, 32)
    for first in range(0, K, 64):
        both = tl.load(pairs + (first // 2 + half[:, None]) * w_k + n * w_n)
        rows = tl.load(a + m * K + first + tl.arange(0, 64)[None, :], m < M, 0)
        scale = tl.load(scales + first // 64 * N + n)
        low, high = tl.load(table + (both & 15)) * scale, tl.load(table + (both >> 4)) * scale
        if FORM == "joined":
            acc += tl.dot(rows, tl.join(low, high).permute(0, 2, 1).reshape(64, 32))
        else:
            even, odd = tl.split(rows.reshape(16, 32, 2))
            acc = tl.dot(odd, high, tl.dot(even, low, acc))
    tl.store(c + m * N + n, acc, m < M)


@pytest.mark.parametrize(
    ("dtype", "form", "order"),
    [
        (np.float32, "joined", "C"),
        (np.float16, "two dots", "F"),
        (ml_dtypes.bfloat16, "joined", "F"),
    ],
)
def test_a_table_may_be_shorter_than_its_indices_allow(launch, dtype, form, order):
    """The table ends with its page. Each row picks one weight of each column."""
    m, n, k, generator = 3, 96, 192, np.random.default_rng(0)
    memory = np.empty(8192, np.uint8)
    page = memory[-memory.ctypes.data % 4096 :][:4096].view(dtype)
    for entries in 16, 5:
        table, fields = page[-entries:], generator.integers(entries, size=(k, n), dtype=np.uint8)
        table[:] = generator.normal(size=entries)
        scales = generator.normal(size=(k // 64, n)).astype(dtype)
        pairs = np.asarray(fields[::2] | fields[1::2] << 4, order=order)
        picked, c = generator.permutation(k)[:m], np.zeros((m, n), np.float32)
        arguments = np.eye(k, dtype=dtype)[picked], pairs, table, scales, m, n, k, *pairs.strides
        launch(by_table, (n // 32,), c, *arguments, form)
        weights = table[fields] * scales.repeat(64, 0)
        np.testing.assert_array_equal(c, weights[picked].astype(np.float32))


@ridge.jit
def by_groups(c, a, words, groups, scales, N, K):
    n, k = tl.program_id(0) * 64 + tl.arange(0, 64)[None, :], tl.arange(0, 32)[:, None]
    acc = tl.zeros((1, 64), tl.float32)
    a, words, groups = a + k.T, words + k // 8 * N + n, groups + k
    for _ in range(K // 32):
        fields = tl.load(words) >> k % 8 * 4 & 15
        acc += tl.dot(tl.load(a), fields * tl.load(scales + tl.load(groups) * N + n))
        a, words, groups = a + 32, words + 4 * N, groups + 32
    tl.store(c + n, acc)


def test_rows_may_leave_their_groups_at_any_point(launch):
    n, k, generator = 128, 256, np.random.default_rng(0)
    fields, c = generator.integers(16, size=(k, n)), np.zeros(n, np.float32)
    a, scales = (generator.integers(-9, 9, shape).astype(np.float32) for shape in [k, (5, n)])
    for strays in [], [0], [31], [100, 200], [255]:
        groups = np.arange(k, dtype=np.int32) // 64
        groups[strays] = 4
        launch(by_groups, (n // 64,), c, a, pack(fields, 0), groups, scales, n, k)
        np.testing.assert_array_equal(c, a @ (fields * scales[groups]))


@ridge.jit
def one_row_each(c, x, words, scales, N, K, BW: tl.constexpr):
    """The second axis of the grid has the vectors, and each field of a word has its own sum."""
    n, m, acc = tl.program_id(0), tl.program_id(1), 0.0
    for first in range(0, K // 8, BW):
        word = first + tl.arange(0, BW)
        fields = tl.load(words + n * (K // 8) + word, word < K // 8, 0)
        for j in tl.static_range(8):
            row = tl.load(x + m * K + word * 8 + j, word < K // 8, 0)
            acc += tl.sum(((fields >> j * 4 & 15) - 8) * row)
    tl.store(c + m * N + n, acc * tl.load(scales + n))


def test_programs_that_each_sum_a_row_make_a_matrix(launch):
    m, n, k, generator = 2, 1101, 328, np.random.default_rng(0)
    fields, c = generator.integers(16, size=(n, k)), np.zeros((m, n), np.float32)
    x, scales = (generator.integers(-9, 9, shape).astype(np.float32) for shape in [(m, k), n])
    launch(one_row_each, (n, m), c, x, pack(fields, 1), scales, n, k, 16)
    np.testing.assert_array_equal(c, x @ (fields - 8).T * scales)
