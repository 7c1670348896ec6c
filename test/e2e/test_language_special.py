"""The rarer functions of libdevice, `tl.dot_scaled` and `*args`, against Python and NumPy."""

import math
import statistics

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridge
import ridge.language as tl
from ridge.language.extra import libdevice

INF, NAN = math.inf, math.nan


@ridge.jit
def call(function, *pointers, at):
    return function(*[tl.load(pointer + at) for pointer in pointers])


@ridge.jit
def map_elements(out, inputs, FUNCTION: tl.constexpr):
    i = tl.arange(0, 16)
    tl.store(out + i, call(FUNCTION, *inputs, at=i))


def apply(launch, function, *inputs, dtype=None):
    out = np.zeros(16, dtype or inputs[0].dtype)
    launch(map_elements, (1,), out, tuple(np.resize(x, 16) for x in inputs), function)
    return out[: len(inputs[0])]


@ridge.jit
def add_all(out, *terms, SCALE: tl.constexpr = 1):
    tl.store(out, SCALE * sum(terms))


def test_a_kernel_takes_star_arguments(launch):
    out = np.ones(1, np.float32)
    launch(add_all, (1,), out)
    assert out[0] == 0
    launch(add_all, (1,), out, 1, 2.5, 4, SCALE=2)
    assert out[0] == 15


def solve(function, value):
    """Bisects a decreasing function."""
    low, high = -30.0, 30.0
    for _ in range(200):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) > value else (low, middle)
    return low


def erfinv(y):
    size = solve(math.erfc, 1 - abs(y)) if abs(y) > 0.5 else solve(lambda r: -math.erf(r), -abs(y))
    return math.copysign(size, y)


def erfcx(x):
    """A continued fraction, where the product would overflow."""
    tail = x
    for n in range(60, 0, -1):
        tail = x + n / 2 / tail
    return 1 / (tail * math.sqrt(math.pi)) if x > 5 else math.exp(x * x) * math.erfc(x)


# For each: the expected function, ordinary arguments, and the results for special ones.
FUNCTIONS = {
    "lgamma": (
        math.lgamma,
        [1e-30, 0.5, 1.5, 3, 9.9, 10, 1e30, -0.5, -7.25],
        {1: 0, 2: 0, 0: INF, -3: INF, INF: INF, -INF: INF, NAN: NAN},
    ),
    "tgamma": (
        math.gamma,
        [0.1, 1, 5, 20.5, -0.5, -1.5],
        {-0.0: -INF, -2: NAN, INF: INF, 200: INF},
    ),
    "erfinv": (
        erfinv,
        [1e-20, 9e-4, 2e-3, 0.3, -0.5, 0.9, 1 - 2**-24],
        {0: 0, 1: INF, -1: -INF, 1.5: NAN, NAN: NAN},
    ),
    "erfcinv": (
        lambda y: solve(math.erfc, y),
        [1e-37, 1e-9, 3e-6, 3.1e-6, 0.4, 0.8, 1.7],
        {0: INF, 1: 0, 2: -INF, -1: NAN, 3: NAN},
    ),
    "normcdfinv": (statistics.NormalDist().inv_cdf, [1e-30, 0.025, 0.6, 0.999], {0: -INF, 1: INF}),
    "erfcx": (erfcx, [-3, 0.5, 4, 24.9, 25, 1e10], {0: 1, INF: 0, -30: INF, NAN: NAN}),
    "sinpi": (
        lambda x: math.sin(math.pi * (x % 2)),
        [1e-20, 0.3, -1.25, 1e6 + 0.75],
        {3: 0, INF: NAN},
    ),
    "cospi": (lambda x: math.cos(math.pi * (x % 2)), [0.3, -1.25, 1e6 + 0.75], {2.5: 0, 1e30: 1}),
    "logb": (lambda x: math.frexp(x)[1] - 1, [1, -7.9, 8, 1e-44], {0: -INF, -INF: INF, NAN: NAN}),
}


@pytest.mark.parametrize("device", ["reference", "cpu", "emu:sm_90"], indirect=True)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_functions(launch, name):
    function, ordinary, special = FUNCTIONS[name]
    for dtype, rtol in (np.float32, 2e-7), (np.float64, 2e-13):
        x = np.array([*ordinary, *special], dtype)
        expected = [*map(function, x[: len(ordinary)].tolist()), *special.values()]
        assert_allclose(apply(launch, getattr(libdevice, name), x), expected, rtol=rtol)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbours_and_exponents(launch, dtype):
    tiny, huge = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    x = np.array([1, 1, -1, -1, 0, -0.0, 0, tiny, huge, INF, 2, NAN, 1], dtype)
    y = np.array([2, 0, 0, -2, -1, 1, 1, -1, INF, 0, 2, 1, NAN], dtype)
    with np.errstate(all="ignore"):
        assert_array_equal(apply(launch, libdevice.nextafter, x, y), np.nextafter(x, y))
    exponents = apply(
        launch, libdevice.ilogb, np.array([3, tiny, 0, INF, NAN], dtype), dtype=np.int32
    )
    assert exponents.tolist() == [1, math.log2(tiny), -(2**31), 2**31 - 1, -(2**31)]


@ridge.jit
def rounded_product(x, y):
    return libdevice.mul_rn(x, x) - y


@ridge.jit
def rounded_sum(x, y):
    return libdevice.add_rn(x * x, -y)


@ridge.jit
def rounded_difference(x, y):
    return libdevice.sub_rn(y, x * x)


@pytest.mark.parametrize("function", [rounded_product, rounded_sum, rounded_difference])
def test_explicit_rounding_is_never_fused(launch, function):
    x = np.random.default_rng(1).uniform(1, 2, 16).astype(np.float32)
    assert not apply(launch, function, x, x * x).any()


def test_byte_perm(launch):
    x, y = np.array([[0x33221100] * 3, [0xF7665544] * 3], np.uint32).view(np.int32)
    picked = apply(launch, libdevice.byte_perm, x, y, np.array([0x3210, 0x7531, 0x0F64], np.int32))
    assert picked.view(np.uint32).tolist() == [0x33221100, 0xF7553311, 0x00F76644]


@ridge.jit
def load_matrix(pointer, SHAPE: tl.constexpr):
    return tl.load(pointer + tl.arange(0, SHAPE[0] * SHAPE[1])).reshape(SHAPE)


@ridge.jit
def scaled_product(out, arrays, SHAPES: tl.constexpr, FORMATS: tl.constexpr, K_PACK: tl.constexpr):
    a, a_scale, b, b_scale = [load_matrix(*pair) for pair in zip(arrays, SHAPES)]  # noqa: B905
    ones = tl.full((16, 32), 1, tl.float32)
    c = tl.dot_scaled(a, a_scale, FORMATS[0], b, b_scale, FORMATS[1], ones, False, K_PACK, K_PACK)
    tl.store(out + tl.arange(0, c.numel), tl.ravel(c))


FORMATS = {
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}


@pytest.mark.parametrize(
    "formats, k_pack",
    [(("e2m1", "e2m1"), True), (("e2m1", "e2m1"), False), (("e4m3", "bf16"), True)]
    + [(("fp16", "e5m2"), True)],
)
def test_dot_scaled(launch, formats, k_pack):
    random = np.random.default_rng(2)

    def make_operand(rows, name):
        """As rows along K: the stored elements, the stored scales, and what they stand for."""
        elements = (random.integers(-12, 13, (rows, 64)) / 2).astype(FORMATS[name])
        scales = random.integers(125, 130, (rows, 2), np.uint8)
        values = elements.astype(np.float64) * np.repeat(2.0 ** (scales - 127.0), 32, 1)
        stored = elements.view(np.uint8) if elements.itemsize == 1 else elements
        if name == "e2m1" and k_pack:
            stored = stored[:, ::2] | stored[:, 1::2] << 4
        elif name == "e2m1":
            stored = stored[::2] | stored[1::2] << 4
        return stored, scales, values

    (a, a_scale, left), (b, b_scale, right) = map(make_operand, (16, 32), formats)
    arrays = tuple(map(np.ascontiguousarray, (a, a_scale, b.T, b_scale)))
    out = np.zeros((16, 32), np.float32)
    launch(scaled_product, (1,), out, arrays, tuple(x.shape for x in arrays), formats, k_pack)
    assert_array_equal(out, left @ right.T + 1)
