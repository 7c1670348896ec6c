"""The shipped kernels against NumPy in float64: at sizes 1, prime and ragged, in three types."""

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
    scores = wide(q) @ wide(k).transpose(0, 2, 1) * d**-0.5
    visible = np.tri(n, dtype=bool) | (not causal)
    data.check(out, softmax(np.where(visible, scores, -np.inf)) @ wide(v), has_dot=True)
