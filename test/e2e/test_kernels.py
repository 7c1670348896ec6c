"""The shipped kernels against NumPy in float64: at sizes 1, prime and ragged, in three types."""

import math

import ml_dtypes
import numpy as np
import pytest
from harness import load_kernel

from ridge import cdiv, next_power_of_2

# The largest error allowed, as a share of the largest expected value.
TOLERANCES = {"fp32": 1e-5, "fp16": 2e-3, "bf16": 2e-2}
# An fp32 dot may cut its operands to tf32, which has fp16's precision.
TF32_TOLERANCE = 4e-3


class Data:
    """Makes and compares arrays of one type."""

    def __init__(self, name):
        self.name = name
        self.dtype = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}[name]
        self.rng = np.random.default_rng(0)

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(self.dtype)

    def unwritten(self, *shape):
        return np.full(shape, np.nan, self.dtype)

    def check(self, actual, expected, has_dot=False):
        tolerance = max(TOLERANCES[self.name], TF32_TOLERANCE * has_dot)
        limit = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(wide(actual), expected, rtol=0, atol=limit, equal_nan=False)

    def check_rows(self, padded, expected):
        self.check(padded[:, : expected.shape[1]], expected)
        assert np.isnan(wide(padded[:, expected.shape[1] :])).all(), "it wrote between the rows"


@pytest.fixture(params=TOLERANCES)
def data(request):
    return Data(request.param)


def wide(array):
    return array.astype(np.float64)


def strides(*arrays):
    return [stride // array.itemsize for array in arrays for stride in array.strides]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("n, block, warps", [(1, 64, 1), (1021, 1024, 4), (2512, 512, 2)])
def test_axpy(launch, data, n, block, warps):
    x, y, out = data.random(n), data.random(n), data.unwritten(n)
    kernel = load_kernel("kernels/axpy.py")
    launch(kernel, (cdiv(n, block),), out, x, y, 0.75, n, BLOCK=block, num_warps=warps)
    data.check(out, 0.75 * wide(x) + wide(y))


@pytest.mark.parametrize("n", [1, 5003])
def test_sum(launch, data, n):
    x, total = np.abs(data.random(n)), np.full(1, 3, np.float32)
    launch(load_kernel("kernels/sum.py"), (cdiv(n, 1024),), total, x, n, BLOCK=1024)
    np.testing.assert_allclose(total, 3 + wide(x).sum(), rtol=1e-5)


# Rows, columns, the distance between rows, and warps.
ROWS = pytest.mark.parametrize(
    "rows, n, stride, warps", [(1, 1, 6, 1), (7, 787, 792, 4), (3, 1040, 1056, 8)]
)


@ROWS
def test_row_sum(launch, data, rows, n, stride, warps):
    x, out = data.random(rows, stride)[:, :n], data.unwritten(rows)
    launch(
        load_kernel("kernels/row_sum.py"), (rows,), out, x, stride, n, BLOCK=256, num_warps=warps
    )
    data.check(out, wide(x).sum(1))


@ROWS
def test_whole_row_softmax(launch, data, rows, n, stride, warps):
    x, out = data.random(rows, stride)[:, :n], data.unwritten(rows, stride)
    kernel = load_kernel("test/kernels/whole_row_softmax.py")
    launch(kernel, (rows,), out, x, stride, n, BLOCK=next_power_of_2(n), num_warps=warps)
    data.check_rows(out, softmax(wide(x)))


@ROWS
def test_softmax(launch, data, rows, n, stride, warps):
    x, out = data.random(rows, stride)[:, :n], data.unwritten(rows, stride)
    kernel = load_kernel("kernels/softmax.py")
    launch(kernel, (cdiv(rows, 2),), out, x, stride, rows, n, ROWS=2, BLOCK=1024, num_warps=warps)
    data.check_rows(out, softmax(wide(x)))


@ROWS
def test_layer_norm(launch, data, rows, n, stride, warps):
    x, out = data.random(rows, stride)[:, :n], data.unwritten(rows, stride)
    weight, bias = data.random(n), data.random(n)
    meta = {"BLOCK": next_power_of_2(n), "num_warps": warps}
    launch(
        load_kernel("kernels/layer_norm.py"), (rows,), out, x, weight, bias, stride, n, 1e-5, **meta
    )
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    normal = centred / np.sqrt(wide(x).var(1, keepdims=True) + 1e-5)
    data.check_rows(out, normal * wide(weight) + wide(bias))


@pytest.mark.parametrize(
    "shape, bx, by", [((1, 1, 1), 32, 4), ((5, 11, 37), 32, 4), ((2, 6, 48), 64, 1)]
)
def test_stencil7(launch, data, shape, bx, by):
    nz, ny, nx = shape
    u, out = data.random(*shape), data.unwritten(*shape)
    grid = (cdiv(nx, bx), cdiv(ny, by), nz)
    launch(load_kernel("kernels/stencil7.py"), grid, out, u, nx, ny, nz, -6.0, 1.0, bx, by)
    padded = np.pad(wide(u), 1)
    faces = sum(np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1))
    data.check(out, (faces - 6 * padded)[1:-1, 1:-1, 1:-1])


@pytest.mark.parametrize(
    "m, n, k, transposed, blocks, warps, stages",
    [
        (1, 1, 1, "", (16, 16, 16, 1), 1, 1),
        (67, 53, 41, "", (32, 32, 16, 3), 4, 2),
        (67, 53, 41, "b", (16, 64, 32, 2), 2, 3),
        (144, 80, 208, "", (64, 64, 32, 8), 4, 3),
        (80, 144, 48, "ab", (128, 32, 16, 1), 8, 4),
    ],
)
def test_matmul(launch, data, m, n, k, transposed, blocks, warps, stages):
    a = data.random(k, m).T if "a" in transposed else data.random(m, k)
    b = data.random(n, k).T if "b" in transposed else data.random(k, n)
    c = data.unwritten(m, n)
    grid = (cdiv(m, blocks[0]) * cdiv(n, blocks[1]),)
    arguments = a, b, c, m, n, k, *strides(a, b, c), *blocks
    launch(load_kernel("kernels/matmul.py"), grid, *arguments, num_warps=warps, num_stages=stages)
    data.check(c, wide(a) @ wide(b), has_dot=True)


def test_matmul_through_descriptors(launch, data):
    a, b, c = data.random(75, 40), data.random(40, 56), data.unwritten(75, 56)
    launch(load_kernel("test/kernels/matmul_tma.py"), (3, 2), a, b, c, 75, 56, 40, 32, 32, 16)
    data.check(c, wide(a) @ wide(b), has_dot=True)


def gelu(x):
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def test_bias_gelu(launch, data):
    x, bias, out = data.random(3, 301), data.random(301), data.unwritten(3, 301)
    launch(load_kernel("kernels/bias_gelu.py"), (3, 3), out, x, bias, 301, BLOCK=128)
    data.check(out, gelu(wide(x) + wide(bias)))


@pytest.mark.parametrize("m, n, k", [(3, 53, 41), (80, 48, 96)])
def test_linear_gelu(launch, data, m, n, k):
    x, weight, bias = data.random(m, k), data.random(k, n), data.random(n)
    out, grid = data.unwritten(m, n), (cdiv(m, 64), cdiv(n, 32))
    launch(load_kernel("kernels/linear_gelu.py"), grid, out, x, weight, bias, m, n, k, 64, 32, 32)
    data.check(out, gelu(wide(x) @ wide(weight) + wide(bias)), has_dot=True)


def attention(q, k, v, causal):
    _, n, d = q.shape
    scores = wide(q) @ wide(k).transpose(0, 2, 1) * d**-0.5
    return softmax(np.where(np.tri(n, dtype=bool) | (not causal), scores, -np.inf)) @ wide(v)


@pytest.mark.parametrize(
    "n, causal, bm, bn, warps",
    [(1, False, 16, 16, 1), (79, True, 32, 16, 2), (79, False, 16, 32, 4), (144, True, 64, 64, 4)],
)
def test_attention(launch, data, n, causal, bm, bn, warps):
    heads, d = 2, 32
    q, k, v = (data.random(heads, n, d) for _ in range(3))
    out = data.unwritten(heads, n, d)
    arguments = out, q, k, v, n, n * d, d, d**-0.5, d, bm, bn, causal
    launch(load_kernel("kernels/attention.py"), (cdiv(n, bm), heads), *arguments, num_warps=warps)
    data.check(out, attention(q, k, v, causal), has_dot=True)


@pytest.mark.parametrize("causal", [False, True])
def test_unfused_attention(launch, data, causal):
    heads, n, d, tiles = 2, 43, 16, 2
    q, k, v = (data.random(heads, n, d) for _ in range(3))
    scores, weights = data.unwritten(heads, n, n), data.unwritten(heads, n, n)
    out = data.unwritten(heads, n, d)
    for step, grid, *arguments in [
        ("scores", (tiles, tiles, heads), scores, q, k, n, d**-0.5, d, 32, 32),
        ("softmax", (n, heads), weights, scores, n, 64, causal),
        ("values", (tiles, heads), out, weights, v, n, d, 32, 32),
    ]:
        launch(load_kernel(f"kernels/attention_{step}.py"), grid, *arguments)
    data.check(out, attention(q, k, v, causal), has_dot=True)


def make_neighbours(data, n_queries, n_points, dim):
    """Whole coordinates, so that scores are exact and some tie; and the squared distances."""
    queries, points = (data.rng.integers(-2, 3, (n, dim)) for n in (n_queries, n_points))
    distances = ((queries[:, None] - points[None, :]) ** 2).sum(-1)
    norms = (points**2).sum(1).astype(np.float32)
    return queries.astype(data.dtype), points.astype(data.dtype), norms, distances


def test_nearest_pairwise(launch, data):
    queries, points, norms, distances = make_neighbours(data, 3, 11, 21)
    scores = np.full((3, 11), np.nan, np.float32)
    kernel = load_kernel("kernels/nearest_pairwise.py")
    launch(kernel, (11, 3), scores, queries, points, norms, 21, DIM=32, num_warps=1)
    np.testing.assert_array_equal(scores + (wide(queries) ** 2).sum(1)[:, None], distances)


@pytest.mark.parametrize("n_queries, n_points, dim", [(3, 5, 21), (37, 301, 5)])
def test_nearest_gemm(launch, data, n_queries, n_points, dim):
    queries, points, norms, distances = make_neighbours(data, n_queries, n_points, dim)
    nearest = np.full(n_queries, np.iinfo(np.int64).max)
    arguments = nearest, queries, points, norms, n_queries, n_points, dim, 32, 32, 32, 128
    grid = (cdiv(n_points, 128), cdiv(n_queries, 32))
    launch(load_kernel("kernels/nearest_gemm.py"), grid, *arguments)
    np.testing.assert_array_equal(nearest & 0xFFFFFFFF, distances.argmin(1))


def test_paged_decode(launch, data):
    lengths, page, heads, group, dim = np.array([1, 37, 16], np.int32), 8, 2, 3, 16
    pages = data.rng.permutation(15).astype(np.int32).reshape(3, 5)
    q, out = data.random(3, heads, group, dim), data.unwritten(3, heads, group, dim)
    k, v = data.random(15, page, heads, dim), data.random(15, page, heads, dim)
    arguments = out, q, k, v, pages, lengths, 5, 0.25, heads, group, dim, page, 16
    launch(load_kernel("kernels/paged_decode.py"), (3, heads), *arguments)
    for sequence, length in enumerate(lengths):
        keys, values = (wide(x[pages[sequence]]).reshape(-1, heads, dim)[:length] for x in (k, v))
        weights = np.exp(0.25 * np.einsum("hgd,thd->hgt", wide(q[sequence]), keys))
        expected = np.einsum("hgt,thd->hgd", weights / weights.sum(2, keepdims=True), values)
        data.check(out[sequence], expected, has_dot=True)


def test_moe_gemm(launch, data):
    tokens, top_k, n, k, block = 23, 2, 37, 21, 16
    chosen = data.rng.choice([0, 1, 3], tokens * top_k, p=[0.6, 0.3, 0.1])
    pairs, owners = [], []
    for expert in range(4):
        pairs += list(np.flatnonzero(chosen == expert))
        pairs += [chosen.size] * (-len(pairs) % block)
        owners += [expert] * (len(pairs) // block - len(owners))
    tables = [np.array(table, np.int32) for table in (pairs, owners, [len(owners)])]
    x, weights, out = data.random(tokens, k), data.random(4, n, k), data.unwritten(chosen.size, n)
    arguments = out, x, weights, *tables, chosen.size, n, k, top_k, block, 32, 16, 4
    launch(load_kernel("kernels/moe_gemm.py"), ((len(owners) + 2) * cdiv(n, 32),), *arguments)
    expected = np.einsum("pnk,pk->pn", wide(weights)[chosen], wide(x).repeat(top_k, 0))
    data.check(out, expected, has_dot=True)
