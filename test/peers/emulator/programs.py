"""Kernels with known answers. Each program takes `launch`, runs its kernel and checks the result.

Dots get small integers, whose sums are exact in any order.
"""

import functools
import importlib.util
import math

import ml_dtypes
import numpy as np
from harness import ROOT, load_kernel
from numpy.testing import assert_allclose, assert_array_equal

from ridge import cdiv, next_power_of_2

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
PROGRAMS = {}


def program(**variants):
    """Registers a function once for each variant, which is a tuple of its other arguments."""

    def register(function):
        for variant, values in (variants or {"": ()}).items():
            name = f"{function.__name__}_{variant}".rstrip("_")
            PROGRAMS[name] = functools.partial(function, *values)
        return function

    return register


def normal(dtype, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def small_integers(dtype, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(dtype)


def wide(array):
    return array.astype(np.float64)


def softmax_of(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def operation(name):
    return load_kernel("test/peers/emulator/operations.py", name)


@program(aligned=(2512,), odd=(1021,))
def axpy(n, launch):
    x, y, out = normal("f", n), normal("f", n, seed=1), np.zeros(n, "f")
    launch(load_kernel("kernels/axpy.py"), (cdiv(n, 1024),), out, x, y, 0.75, n, BLOCK=1024)
    assert_allclose(out, 0.75 * wide(x) + y, atol=1e-6)


@program()
def row_sum(launch):
    x, out = small_integers("f", 3, 2512), np.zeros(3, "f")
    launch(load_kernel("kernels/row_sum.py"), (3,), out, x, 2512, 2512, BLOCK=1024)
    assert_array_equal(out, x.sum(1))


@program(aligned=(1008, 4), odd=(787, 4), long=(16000, 16))
def softmax(n, warps, launch):
    x, out = normal("f", 3, n), np.zeros((3, n), "f")
    kernel = load_kernel("test/kernels/whole_row_softmax.py")
    launch(kernel, (3,), out, x, n, n, BLOCK=next_power_of_2(n), num_warps=warps)
    assert_allclose(out, softmax_of(wide(x)), rtol=1e-5)


@program()
def layer_norm(launch):
    n = 4000
    x, weight, bias = normal("e", 3, n), normal("e", n), normal("e", n, seed=1)
    out = np.zeros_like(x)
    kernel = load_kernel("kernels/layer_norm.py")
    launch(kernel, (3,), out, x, weight, bias, n, n, 1e-5, BLOCK=4096, num_warps=8)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weight + bias
    assert_allclose(out, expected, rtol=1e-3, atol=1e-3)


@program()
def stencil7(launch):
    u, out = small_integers("f", 3, 11, 144), np.zeros((3, 11, 144), "f")
    launch(load_kernel("kernels/stencil7.py"), (2, 2, 3), out, u, 144, 11, 3, -6.0, 1.0, 128, 8)
    padded = np.pad(u, 1)
    faces = sum(np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1))
    assert_array_equal(out, (faces - 6 * padded)[1:-1, 1:-1, 1:-1])


@program(
    fp16=("e", (128, 128, 32), 4, 4, "", 176),
    fp16_wide=("e", (128, 256, 64), 8, 3, "", 176),
    fp16_narrow=("e", (64, 32, 16), 4, 2, "", 176),
    fp16_at=("e", (64, 64, 32), 4, 3, "a", 176),
    fp16_bt=("e", (128, 64, 64), 4, 3, "b", 176),
    fp16_odd_k=("e", (64, 64, 32), 4, 4, "", 175),
    bf16=(BF16, (64, 64, 32), 4, 4, "", 48),
    tf32=("f", (64, 64, 32), 4, 3, "", 176),
    tf32_bt=("f", (128, 128, 32), 4, 3, "b", 176),
)
def matmul(dtype, blocks, warps, stages, transposed, k, launch):
    m, n = 144, 272
    a = small_integers(dtype, k, m).T if "a" in transposed else small_integers(dtype, m, k)
    b = small_integers(dtype, n, k).T if "b" in transposed else small_integers(dtype, k, n)
    c = np.zeros((m, n), dtype)
    strides = [stride // c.itemsize for array in (a, b, c) for stride in array.strides]
    grid = (cdiv(m, blocks[0]) * cdiv(n, blocks[1]),)
    arguments = a, b, c, m, n, k, *strides, *blocks, 8
    launch(load_kernel("kernels/matmul.py"), grid, *arguments, num_warps=warps, num_stages=stages)
    assert_array_equal(wide(c), wide(a) @ wide(b))


@program(large=((128, 128, 64),), small=((64, 32, 16),))
def matmul_tma(blocks, launch):
    m, n, k = 139, 208, 336
    a, b, c = small_integers("e", m, k), small_integers("e", k, n), np.zeros((m, n), "e")
    grid = (cdiv(m, blocks[0]), cdiv(n, blocks[1]))
    launch(load_kernel("test/kernels/matmul_tma.py"), grid, a, b, c, m, n, k, *blocks)
    assert_array_equal(c, wide(a) @ wide(b))


@program(full=(64, False, 4), causal=(128, True, 8))
def attention(d, causal, warps, launch):
    n = 208
    q, k, v = (normal("e", 1, n, d, seed=seed) for seed in range(3))
    out = np.zeros_like(q)
    arguments = out, q, k, v, n, n * d, d, d**-0.5, d, 128, 64, causal
    launch(load_kernel("kernels/attention.py"), (2, 1), *arguments, num_warps=warps)
    scores = wide(q[0]) @ wide(k[0]).T * d**-0.5
    visible = np.tri(n, dtype=bool) | (not causal)
    assert_allclose(out[0], softmax_of(np.where(visible, scores, -np.inf)) @ wide(v[0]), atol=2e-3)


@program(
    e4m3=(E4M3, "f", 64), e5m2=(E5M2, "f", 64), i8=("b", "i", 64), i8_short=("b", "i", 16),
    fp16_sum=("e", "e", 64), fp16_sum_short=("e", "e", 16), fp64=("d", "d", 32),
)  # fmt: skip
def dot(dtype, sum_dtype, m, launch):
    a, b, c = (
        small_integers(dtype, m, 64),
        small_integers(dtype, 64, 32),
        np.zeros((m, 32), sum_dtype),
    )
    launch(operation("one_dot"), (1,), a, b, c, m, 32, 64)
    assert_array_equal(c, wide(a) @ wide(b))


@program(fp32=("f", 1e-5), fp64=("d", 1e-13))
def functions(dtype, tolerance, launch):
    x = np.geomspace(0.01, 20, 128).astype(dtype)
    out = np.zeros((11, 128), dtype)
    launch(operation("functions"), (1,), x, out, 128)
    x = wide(x)
    expected = [np.exp(-x), np.exp2(x), np.log(x), np.log2(x), np.sqrt(x), x**-0.5]
    expected += [np.sin(x * 65536), np.cos(x), [math.erf(v) for v in x], np.floor(x), np.ceil(x)]
    assert_allclose(out, expected, rtol=tolerance, atol=tolerance / 10)


@program(fp16=("e",), bf16=(BF16,), fp32=("f",), fp64=("d",))
def float_arithmetic(dtype, launch):
    x, y, out = normal(dtype, 256), normal(dtype, 256, seed=1), np.zeros((8, 256), dtype)
    launch(operation("float_arithmetic"), (1,), x, y, out, 256)
    expected = [x + y, x - y, x * y, np.minimum(x, y), np.maximum(x, y), -abs(x)]
    assert_array_equal(
        wide(out), wide(np.array([*expected, np.where(x < y, x, -y), x >= y], dtype))
    )


@program(**{np.dtype(code).name: (code,) for code in "bBhHiIqQ"})
def integer_arithmetic(dtype, launch):
    bits = np.dtype(dtype).itemsize * 8
    x, y = np.frombuffer(np.random.default_rng(0).bytes(64 * bits), dtype).reshape(2, 256)
    y = y >> bits // 2 | 1
    out = np.zeros((12, 256), dtype)
    launch(operation("integer_arithmetic"), (1,), x, y, out, 256)
    remainder = np.fmod(x, y)
    expected = [x * y - x, (x - remainder) // y, remainder, x << (y & 7), x >> (y & 7), ~x ^ y]
    expected += [
        np.minimum(x, y),
        np.maximum(x, y),
        x < y,
        x >= y,
        (x - np.fmod(x, 7)) // 7,
        abs(x),
    ]
    assert_array_equal(out, np.array(expected, dtype))


@program(
    **{
        np.dtype(dtype).name: (dtype,)
        for dtype in ("b", "B", "h", "i", "I", "q", "e", BF16, "f", "d", E4M3, E5M2)
    }
)
def casts(dtype, launch):
    x = np.linspace(0, 120, 256).astype(dtype)
    is_fp8 = dtype in (E4M3, E5M2)
    outputs = [np.zeros(256, other) for other in ("e", BF16, "f")]
    outputs += [np.zeros(256, other) for other in (("f",) * 5 if is_fp8 else "dbhiq")]
    back = np.zeros(256, dtype)
    source = np.linspace(0.3, 99.1, 256, dtype="f")
    launch(operation("casts"), (1,), x, *outputs, source, back, 256)
    for out in outputs:
        assert_array_equal(wide(out), wide(wide(x).astype(out.dtype)))
    assert_array_equal(wide(back), wide(source.astype(dtype)))


@program(int32=("i",), uint32=("I",), int64=("q",))
def integer_atomics(dtype, launch):
    x = np.random.default_rng(0).integers(-(2**20), 2**20, (4, 64)).astype(dtype)
    cells = np.tile(x[0], (8, 1))
    launch(operation("integer_atomics"), (3,), x[1:], cells, 64)
    operations = np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor
    assert_array_equal(cells[:6], [op.reduce(x, dtype=dtype) for op in operations])
    assert_array_equal(cells[6:], [[7] * 64, [9] * 64])


@program(fp16=("e",), bf16=(BF16,), fp32=("f",), fp64=("d",))
def float_atomics(dtype, launch):
    x, cells = small_integers(dtype, 5, 512), np.zeros(512, dtype)
    launch(operation("float_atomics"), (5,), x, cells, 512)
    assert_array_equal(wide(cells), wide(x).sum(0))


@program()
def spin_lock(launch):
    lock, total = np.zeros(1, "i"), np.zeros(64, "i")
    launch(operation("spin_lock"), (9,), lock, total, 64)
    assert_array_equal(total, 36 * np.arange(64))


@program()
def sort_and_count(launch):
    x = np.random.default_rng(0).integers(0, 32, 256).astype("i")
    ordered, counts = np.zeros(256, "i"), np.zeros(32, "i")
    launch(operation("sort_and_count"), (1,), x, ordered, counts, 256, 32)
    assert_array_equal(ordered, np.sort(x))
    assert_array_equal(counts, np.bincount(x, minlength=32))


def _register_cases():
    for path in sorted((ROOT / "test" / "cases").glob("test_*.py")):
        specification = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        PROGRAMS[path.stem.removeprefix("test_")] = getattr(module, path.stem)


_register_cases()
