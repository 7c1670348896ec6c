"""What the CPU makes of a GPU's small tiles: joined programs, unwrapped indices and thin dots."""

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl
from ridge import cdiv

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


def whole_numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


@ridge.jit
def matmul(c, a, b, M, N, K, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid, in_group = tl.program_id(0), 4 * tl.cdiv(N, BN)
    first = pid // in_group * 4
    height = min(tl.cdiv(M, BM) - first, 4)
    m = (first + pid % in_group % height) * BM + tl.arange(0, BM)
    n, k = pid % in_group // height * BN + tl.arange(0, BN), tl.arange(0, BK)
    a += (m % M)[:, None] * K + k[None, :]
    b += k[:, None] * b_k + (n % N)[None, :] * b_n
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for done in range(0, K, BK):
        left, right = tl.load(a, k[None, :] < K - done, 0), tl.load(b, k[:, None] < K - done, 0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
        a += BK
        b += BK * b_k
    tl.store(c + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


def multiply(launch, m, n, k, dtype, is_transposed, tile, **options):
    a, b = whole_numbers(m, k, dtype=dtype), whole_numbers(k, n, dtype=dtype)
    b = np.asfortranarray(b) if is_transposed else b
    c = np.full((m, n), 99, {np.int8: np.int32, np.float64: dtype}.get(dtype, np.float32))
    grid, strides = (cdiv(m, tile[0]) * cdiv(n, tile[1]),), [s // b.itemsize for s in b.strides]
    compiled = launch(matmul, grid, c, a, b, m, n, k, *strides, *tile, **options)
    np.testing.assert_array_equal(c, a.astype(np.float64) @ b.astype(np.float64))
    return compiled.asm["asm"]


@pytest.mark.parametrize("is_transposed", [False, True])
def test_small_wrapped_tiles_give_the_whole_product(launch, is_transposed):
    for m, n in [(300, 333), (130, 70), (3, 500)]:
        multiply(launch, m, n, 75, np.float32, is_transposed, (32, 32, 32))


@pytest.mark.parametrize(
    ("dtype", "is_transposed"),
    [(np.float32, False), (ml_dtypes.bfloat16, True), (np.int8, True), (np.float64, True)],
)
def test_a_dot_with_few_rows_needs_no_micro_kernel(launch, dtype, is_transposed):
    assert "ridge.dot." not in multiply(launch, 1, 150, 4200, dtype, is_transposed, (16, 32, 64))
    for m in (2, 7, 17):
        multiply(launch, m, 150, 333, dtype, is_transposed, (16, 32, 64))


@ridge.jit
def sum_columns(out, x, height, width, SHUFFLE: tl.constexpr):
    columns = (tl.program_id(1) ^ SHUFFLE) * 16 + tl.arange(0, 16)
    total = tl.zeros((8, 16), tl.float32)
    for first in range(0, height, 8):
        rows = first + tl.arange(0, 8)[:, None]
        at = (tl.program_id(0) * height + rows) * width + columns[None, :]
        total += tl.load(x + at, (rows < height) & (columns[None, :] < width), 0)
    tl.store(out + tl.program_id(0) * width + columns, tl.sum(total, 0), columns < width)


@pytest.mark.parametrize("shuffle", [0, 1, 4])
def test_programs_are_joined_only_as_far_as_they_continue_each_other(launch, shuffle):
    """The grid leaves the last columns out, which joined programs must not take on."""
    x, out = whole_numbers(3, 21, 3000), np.full((3, 3000), 99, np.float32)
    compiled = launch(sum_columns, (3, 168), out, x, 21, 3000, shuffle)
    assert "ridge.even_runs" in compiled.asm["asm"]
    np.testing.assert_array_equal(out[:, : 168 * 16], x.sum(1)[:, : 168 * 16])
    assert (out[:, 168 * 16 :] == 99).all()


@ridge.jit
def repeat(out, x, period, n, IS_SUMMED: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    values = tl.load(x + i % period)
    if IS_SUMMED:
        tl.store(out + i, values + tl.sum(values), i < period)
    else:
        tl.store(out + i, values, i < n)


def test_an_index_keeps_wrapping_where_the_wrapped_elements_matter(launch):
    x, out = whole_numbers(50), np.zeros(100, np.float32)
    launch(repeat, (2,), out, x, 50, 100, False)
    np.testing.assert_array_equal(out, np.tile(x, 2))
    launch(repeat, (1,), out, x, 50, 100, True)
    np.testing.assert_array_equal(out[:50], x + np.resize(x, 64).sum())


@ridge.jit
def multiply_rows(out, x, w, order, M, K, OTHER: tl.constexpr):
    rows, n, k = tl.load(order + tl.arange(0, 32)), tl.arange(0, 32), tl.arange(0, 16)
    total = tl.zeros((32, 32), tl.float32)
    for first in range(0, K, 16):
        left = tl.load(x + rows[:, None] * K + first + k[None, :], rows[:, None] < M - 1, OTHER)
        total += tl.dot(left, tl.load(w + (first + k[:, None]) * 32 + n[None, :]))
    tl.store(out + rows[:, None] * 32 + n[None, :], total, rows[:, None] < M)


@pytest.mark.parametrize("other", [0, 1])
def test_rows_that_loaded_data_masks(launch, other):
    x, w = whole_numbers(20, 48), whole_numbers(48, 32)
    for places in ([], [0], [2, 0], [31], range(19, -1, -1)):
        order, out = np.full(32, 1000, np.int32), np.zeros((20, 32), np.float32)
        order[list(places)] = chosen = np.arange(20)[20 - len(places) :]
        launch(multiply_rows, (1,), out, x, w, order, 20, 48, other)
        want = np.zeros_like(out)
        want[chosen] = (np.vstack([x[:19], np.full(48, other)]) @ w)[chosen]
        np.testing.assert_array_equal(out, want)
