"""libdevice's directed rounding against exact fractions, and its Bessel functions against libm."""

import ctypes
import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from lanes import apply_to_rows, assert_same_floats
from numpy.testing import assert_allclose, assert_array_equal

import ridge
import ridge.language as tl
from ridge.language.extra import libdevice

pytestmark = pytest.mark.parametrize("device", ["cpu", "emu:sm_90"], indirect=True)
MODES = "rn", "rz", "rd", "ru"
INF, NAN = math.inf, math.nan


@ridge.jit
def in_each_mode(*operands):
    name: tl.constexpr = operands[-1]
    return [getattr(libdevice, f"{name}_{mode}")(*operands[:-1]) for mode in MODES]


def round_exactly(value, dtype, mode):
    """A fraction other than 0 as a float."""
    info = np.finfo(dtype)
    size = abs(value)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    grows = mode == ("ru" if value > 0 else "rd")
    size = (round if mode == "rn" else math.ceil if grows else math.floor)(size / unit) * unit
    if size > Fraction(float(info.max)):
        size = INF if grows or mode == "rn" else info.max
    return float(size) if value > 0 else -float(size)


def draw_floats(dtype, count, seed):
    """Numbers near 1 that may cancel, and numbers from all over the type's range."""
    rng = np.random.default_rng(seed)
    info = np.finfo(dtype)
    exponents = rng.integers(info.minexp - info.nmant + 1, info.maxexp, count)
    exponents[::2] = rng.integers(-1, 2, count // 2)
    return (np.ldexp(rng.uniform(0.5, 1, count), exponents) * rng.choice([-1, 1], count)).astype(
        dtype
    )


def approach_root(x):
    """A fraction that rounds as the square root of x does."""
    scale = 2**1200
    root = math.isqrt(int(x * scale * scale))
    return Fraction(2 * root + (root * root != x * scale * scale), 2 * scale)


OPERATIONS = {
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "div": (operator.truediv, 2),
    "fma": (lambda x, y, z: x * y + z, 3),
    "rcp": (lambda x: 1 / x, 1),
    "sqrt": (approach_root, 1),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_in_each_mode(launch, name, dtype):
    function, arity = OPERATIONS[name]
    info = np.finfo(dtype)
    edges = np.array(
        list(itertools.product([info.max, -info.smallest_subnormal, 3], repeat=arity)), dtype
    ).T
    inputs = [np.append(edges[i], draw_floats(dtype, 100, i)) for i in range(arity)]
    if name == "fma":
        with np.errstate(all="ignore"):
            inputs[2][-40::2] = np.nan_to_num(-inputs[0] * inputs[1])[-40::2]
    inputs = [abs(x) for x in inputs] if name == "sqrt" else inputs
    exact = [function(*map(Fraction, each)) for each in np.array(inputs).T.tolist()]
    results = apply_to_rows(launch, in_each_mode, inputs, 4, extra=(name,))
    for mode, result in zip(MODES, results, strict=True):
        cancelled = -0.0 if mode == "rd" else 0.0
        expected = [round_exactly(x, dtype, mode) if x else cancelled for x in exact]
        assert_same_floats(result, expected, mode)


@pytest.mark.parametrize("name, function", [("mul", np.multiply), ("div", np.divide)])
def test_zeros_and_infinities_are_exact(launch, name, function):
    inputs = list(np.array(list(itertools.product([0, -0.0, 2, INF, -INF, NAN], repeat=2))).T)
    for result in apply_to_rows(launch, in_each_mode, inputs, 4, extra=(name,)):
        with np.errstate(all="ignore"):
            assert_same_floats(result, function(*inputs))


@pytest.mark.parametrize(
    "name, source, dtype",
    [
        ("int2float", np.int32, np.float32),
        ("ull2float", np.uint64, np.float32),
        ("ll2double", np.int64, np.float64),
        ("double2float", np.float64, np.float32),
    ],
)
def test_conversions_to_floats(launch, name, source, dtype):
    x = draw_floats(source, 64, 0) if source is np.float64 else None
    if x is None:
        info = np.iinfo(source)
        x = np.random.default_rng(0).integers(info.min, info.max, 64, source)
        x[:3] = info.max, info.min + 1, 7
    results = apply_to_rows(launch, in_each_mode, [x], 4, dtype, extra=(name,))
    for mode, result in zip(MODES, results, strict=True):
        assert_same_floats(result, [round_exactly(Fraction(v), dtype, mode) for v in x.tolist()])


@pytest.mark.parametrize(
    "name, source, dtype",
    [
        ("float2int", np.float32, np.int32),
        ("float2ull", np.float32, np.uint64),
        ("double2uint", np.float64, np.uint32),
        ("double2ll", np.float64, np.int64),
    ],
)
def test_conversions_to_integers_saturate(launch, name, source, dtype):
    x = np.array([0.5, 1.5, -0.5, -2.5, 7.25, 2**31, 2**32 - 0.5, 2**63, 1e30, -1e30], source)
    info = np.iinfo(dtype)
    results = apply_to_rows(launch, in_each_mode, [x], 4, dtype, extra=(name,))
    for function, result in zip((round, int, math.floor, math.ceil), results, strict=True):
        assert result.tolist() == [min(max(function(v), info.min), info.max) for v in x.tolist()]


@ridge.jit
def bessel(x):
    first = libdevice.j0(x), libdevice.j1(x), libdevice.y0(x), libdevice.y1(arg0=x)
    return *first, libdevice.cyl_bessel_i0(x), libdevice.cyl_bessel_i1(x)


@ridge.jit
def bessel_of_order(x, n):
    return libdevice.jn(n, x), libdevice.yn(n, x)


def call_libm(name, *arguments):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype = ctypes.c_double
    return function(*arguments[:-1], ctypes.c_double(arguments[-1]))


def sum_modified_series(x, order):
    term, total = (Fraction(x) / 2) ** order, 0
    for k in range(1, 200):
        total += term
        term *= Fraction(x) ** 2 / (4 * k * (k + order))
    return float(total)


def test_bessel_functions(launch):
    x = np.array([1e-20, 0.125, 1, 2.5, 7.75, 8, 11, 24.875, 25, 60, -3, 0, 1e6, INF, NAN])
    results = apply_to_rows(launch, bessel, [x], 6)
    for name, result in zip(("j0", "j1", "y0", "y1"), results, strict=False):
        assert_allclose(result, [call_libm(name, v) for v in x], 1e-13, 2e-15, err_msg=name)
    for order in 0, 1:
        expected = [sum_modified_series(v, order) for v in x[:-3]] + [INF, INF, NAN]
        assert_allclose(results[4 + order], expected, 1e-14)


def test_bessel_functions_of_any_order(launch):
    x, n = np.array(list(itertools.product([0, 0.5, 9, 40.5, -3], [0, 1, 2, 9, 41, 70]))).T
    n = n.astype(np.int32)
    results = apply_to_rows(launch, bessel_of_order, [x, n], 2)
    for name, result in zip(("jn", "yn"), results, strict=True):
        expected = [call_libm(name, *pair) for pair in zip(n.tolist(), x, strict=True)]
        assert_allclose(result, expected, 1e-12, err_msg=name)


@ridge.jit
def on_integers(x, y):
    sums = libdevice.hadd(x, y), libdevice.rhadd(x, y), libdevice.sad(x, y, 5)
    return *sums, libdevice.mul24(x, y), libdevice.brev(x)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_integer_functions(launch, dtype):
    x, y = np.random.default_rng(1).integers(0, 2**32, (2, 16)).astype(dtype)
    a, b = x.astype(np.int64), y.astype(np.int64)
    bias = 2**23 if dtype is np.int32 else 0
    low = [(v + bias) % 2**24 - bias for v in (a, b)]
    mirrored = [int(f"{v % 2**32:032b}"[::-1], 2) for v in a]
    expected = [(a + b) >> 1, (a + b + 1) >> 1, abs(a - b) + 5, low[0] * low[1], mirrored]
    results = apply_to_rows(launch, on_integers, [x, y], 5)
    assert_array_equal(results, np.array(expected).astype(dtype))


@ridge.jit
def on_doubles(x, y):
    swapped = libdevice.hiloint2double(libdevice.double2hiint(y), libdevice.double2loint(y))
    norms = libdevice.norm3d(x, y, x), libdevice.rnorm4d(x, y, x, y)
    return libdevice.remainder(x, y), swapped, *norms, libdevice.rcp64h(y)


def test_other_functions_of_doubles(launch):
    x = np.array([5, 7, -7, 6, 0.1, 1e300, -4, 3])
    y = np.array([2, 2, 2, -4, 1e-3, 3e299, 2, 1e200])
    rest, swapped, norm, inverse, reciprocal = apply_to_rows(launch, on_doubles, [x, y], 5)
    assert_same_floats(rest, list(map(math.remainder, x, y)))
    assert_array_equal(swapped, y)
    assert_allclose(norm, list(map(math.hypot, x, y, x)), 1e-15)
    assert_allclose(1 / inverse, list(map(math.hypot, x, y, x, y)), 1e-15)
    assert_allclose(reciprocal, 1 / y, 2**-19)
