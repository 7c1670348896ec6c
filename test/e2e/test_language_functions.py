"""The functions of `tl` and libdevice, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridge
import ridge.language as tl
from ridge.language.extra import libdevice

rng = np.random.default_rng


@ridge.jit
def transform(source, target, FUNCTION: tl.constexpr, SHAPE: tl.constexpr):
    """Writes the flattened results of FUNCTION one after another."""
    x = tl.load(source + tl.arange(0, math.prod(SHAPE))).reshape(SHAPE)
    for result in FUNCTION(x):
        tl.store(target + tl.arange(0, result.numel), tl.ravel(result))
        target += tl.ravel(result).type.numel


def check(launch, function, x, expected, dtype=None, rtol=None):
    sizes = [np.size(part) for part in expected]
    target = np.zeros(sum(sizes), dtype or x.dtype)
    launch(transform, (1,), x, target, function, x.shape)
    for index, (got, want) in enumerate(
        zip(np.split(target, np.cumsum(sizes)), expected, strict=False)
    ):
        if rtol:
            assert_allclose(got, np.ravel(want), rtol=rtol, atol=rtol, err_msg=f"result {index}")
        else:
            assert_array_equal(got, np.ravel(want), err_msg=f"result {index}")


@ridge.jit
def rearrange(x):
    even, odd = x.reshape(4, 4, 2).split()
    return (
        x.T,
        x.reshape(2, 2, 8).permute(2, 0, 1),
        tl.flip(x, 0),
        tl.flip(x),
        tl.interleave(odd, even),
        tl.cat(even, odd),
        tl.gather(x, x % 8, 1),
        tl.expand_dims(x, (0, -1)).broadcast_to(2, 4, 8, 2),
        tl.join(x, tl.zeros_like(x)),
        tl.arange(3, 5).split()[1],
    )


def test_shapes(launch):
    x = rng(0).permutation(32).astype(np.int32).reshape(4, 8)
    even, odd = x[:, ::2], x[:, 1::2]
    expected = [
        x.T,
        x.reshape(2, 2, 8).transpose(2, 0, 1),
        x[::-1],
        x[:, ::-1],
        np.stack([odd, even], -1),
        np.concatenate([even, odd]),
        np.take_along_axis(x, x % 8, 1),
        np.broadcast_to(x[None, :, :, None], (2, 4, 8, 2)),
        np.stack([x, 0 * x], -1),
        4,
    ]
    check(launch, rearrange, x, expected)


@ridge.jit
def order(x):
    return tl.sort(x), tl.sort(x, 0, descending=True), tl.topk(x, 4)


@pytest.mark.parametrize("dtype", [np.float16, np.uint32])
def test_sort(launch, dtype):
    x = rng(1).integers(-9, 9, (4, 16)).astype(dtype)
    if dtype == np.float16:
        x[1, 3], x[2, 5] = np.nan, -np.inf
    check(launch, order, x, [np.sort(x), np.sort(x, 0)[::-1], np.sort(x)[:, :-5:-1]])


@ridge.jit
def extend(x):
    rising, falling = tl.sort(x), tl.sort(x * 2, descending=True)
    merged = tl.bitonic_merge(tl.cat(rising, falling, dim=-1))
    column = tl.squeeze(tl.unsqueeze(x, -2), 1).sum(1, keep_dims=True).squeeze(-1)
    return merged, tl.topk(x, 2, descending=False), column, tl.expect_zero(x, x * x < 1)


def test_merging_and_squeezing(launch):
    x = rng(5).integers(-99, 99, (4, 8), np.int32)
    check(launch, extend, x, [np.sort(np.hstack([x, x * 2])), np.sort(x)[:, :2], x.sum(1), x])


@ridge.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@ridge.jit
def widen(low, high, other_low, other_high):
    if other_low < low:
        low = other_low
    return low, max(high, other_high)


@ridge.jit
def combine(x):
    return (
        tl.associative_scan((x % 3, x), 1, compose)[1],
        *tl.reduce((x, x), 0, widen),
        tl.cumprod(x, 0, reverse=True),
        tl.xor_sum(x, 1),
        tl.reduce_or(x, 0),
        x - tl.min(x, keep_dims=True),
        tl.argmax(x, None),
        tl.histogram(x, 16, mask=x != 2),
        tl.histogram(x.ravel(), 512),
    )


def test_reductions_and_scans(launch):
    x = rng(2).integers(1, 20, (4, 8), np.int32)
    recurrence = x.copy()
    for k in range(1, 8):
        recurrence[:, k] += recurrence[:, k - 1] * (x[:, k] % 3)
    expected = [
        recurrence,
        x.min(0),
        x.max(0),
        x[::-1].cumprod(0)[::-1],
        np.bitwise_xor.reduce(x, 1),
        np.bitwise_or.reduce(x, 0),
        x - x.min(),
        x.argmax(),
        np.bincount(x[x != 2], minlength=16)[:16],
        np.bincount(x.ravel(), minlength=512),
    ]
    check(launch, combine, x, expected)


@ridge.jit
def locate(x):
    return tl.argmax(x, 1), tl.argmin(x, 1)


def test_argmax_skips_nan(launch):
    x = np.array([[np.nan, 1, 3, 3], [2, np.nan, 0, np.nan]], np.float32)
    check(launch, locate, x, [np.nanargmax(x, 1), np.nanargmin(x, 1)])


UNARY = {
    **{name: getattr(np, name) for name in "exp exp2 expm1 log log2 log10 log1p sqrt".split()},
    **{name: getattr(np, name) for name in "cbrt sin cos tan sinh cosh tanh".split()},
    **{"a" + name: getattr(np, "arc" + name) for name in "sin cos tan sinh tanh".split()},
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: x**-0.5,
    "exp10": lambda x: 10**x,
    "rcp_rn": np.reciprocal,
    "normcdf": np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2),
}
UNARY_NAMES = tl.constexpr(tuple(UNARY))


@ridge.jit
def elementary(x):
    return [getattr(libdevice, name)(x) for name in UNARY_NAMES] + [
        libdevice.acosh(x + 1),
        libdevice.atan2(x, -2),
        libdevice.pow(x, 2.5),
        libdevice.hypot(x * 1e30, 1e30) / 1e30,
        libdevice.ldexp(x, -3),
        tl.fma(x, x, 1),
        tl.sigmoid(x),
        tl.softmax(x, 1),
        tl.clamp(x, 0.25, 0.5),
    ]


@pytest.mark.parametrize("dtype, rtol", [(np.float32, 3e-6), (np.float64, 1e-13)])
def test_math(launch, dtype, rtol):
    source = rng(3).uniform(0.05, 0.95, (2, 16)).astype(dtype)
    x = source.astype(np.float64)
    expected = [function(x) for function in UNARY.values()] + [
        np.arccosh(x + 1),
        np.arctan2(x, -2),
        x**2.5,
        np.hypot(x, 1),
        x / 8,
        x * x + 1,
        1 / (1 + np.exp(-x)),
        np.exp(x) / np.exp(x).sum(1, keepdims=True),
        x.clip(0.25, 0.5),
    ]
    check(launch, elementary, source, expected, rtol=rtol)


@ridge.jit
def classify(x):
    rounded = tl.floor(x), tl.ceil(x), libdevice.trunc(x), libdevice.rint(x), libdevice.round(x)
    tests = libdevice.isnan(x), libdevice.isinf(x), libdevice.finitef(x), libdevice.signbit(x)
    return (
        rounded + tests + (libdevice.copysign(2, x), x % 2, tl.maximum(x, 0, tl.PropagateNan.ALL))
    )


def test_rounding_and_special_values(launch):
    x = np.array([-2.5, -0.5, 0.5, 1.5, 2.25, -0.0, np.inf, np.nan], np.float32)
    away = np.trunc(x + np.copysign(0.5, x))
    rounded = [np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), away]
    tests = [np.isnan(x), np.isinf(x), np.isfinite(x), np.signbit(x)]
    with np.errstate(invalid="ignore"):
        rest = [np.copysign(2, x), np.fmod(x, 2), np.maximum(x, 0)]
    check(launch, classify, x, rounded + tests + rest)


@ridge.jit
def twiddle(x):
    y = tl.flip(x)
    counts = libdevice.clz(x), libdevice.popc(x), libdevice.ffs(x)
    return counts + (tl.umulhi(x, y), libdevice.mulhi(x, y), tl.abs(x), ~x, x >> 70, x << 70)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_bits(launch, dtype):
    info = np.iinfo(dtype)
    x = rng(4).integers(info.min, info.max, 16, dtype)
    x[:3] = 0, -1, 96
    signed = x.tolist()
    unsigned = [v % 2**info.bits for v in signed]

    def high(values):
        words = [(a * b >> info.bits) % 2**64 for a, b in zip(values, values[::-1], strict=True)]
        return np.array(words, np.uint64).astype(dtype)

    counts = [
        [info.bits - v.bit_length() for v in unsigned],
        [v.bit_count() for v in unsigned],
        [(v & -v).bit_length() for v in unsigned],
    ]
    rest = [high(unsigned), high(signed), abs(x), ~x, np.where(x < 0, -1, 0), 0 * x]
    check(launch, twiddle, x, counts + rest)


@ridge.jit
def narrow(x):
    return (
        x.to(tl.float8e4nv),
        x.to(tl.float8e5),
        -tl.abs(x.to(tl.float8e4nv)),
        x.to(tl.bfloat16, fp_downcast_rounding="rtz"),
        x.to(tl.float16, fp_downcast_rounding="rtz"),
        x.to(tl.int1),
    )


def test_narrowing_saturates_or_truncates(launch):
    x = (rng(5).standard_normal(32) * 10.0 ** rng(6).integers(-3, 7, 32)).astype(np.float32)
    x[0] = 0
    e4m3 = x.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
    e5m2 = x.clip(-57344, 57344).astype(ml_dtypes.float8_e5m2).astype(np.float32)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    half = np.copysign(halves[np.searchsorted(halves, abs(x), "right") - 1], x)
    chopped = (x.view(np.uint32) & 0xFFFF0000).view(np.float32)
    check(launch, narrow, x, [e4m3, e5m2, -abs(e4m3), chopped, half, x != 0])


@ridge.jit
def regroup(x):
    i, j = tl.swizzle2d(x // 3, x % 3, 5, 3, 2)
    return (i * 3 + j,)


def test_swizzle2d(launch):
    x = np.arange(16, dtype=np.int32).clip(max=14)
    check(launch, regroup, x, [[0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11, 12, 13, 14, 14]])


@ridge.jit
def philox_block(x):
    seed, c0, c1, c2, c3 = [tl.sum(tl.where(tl.arange(0, 8) == k, x, 0)) for k in range(5)]
    return tl.philox(seed, c0, c1, c2, c3)


def test_philox_64_is_numpys(launch):
    x = rng(7).integers(1, 2**64, 8, np.uint64)
    # NumPy advances the counter before it draws.
    counter = x[1:5] - np.array([1, 0, 0, 0], np.uint64)
    check(launch, philox_block, x, np.random.Philox(key=int(x[0]), counter=counter).random_raw(4))


@ridge.jit
def draw_integers(x):
    return tl.randint4x(0, x)


@ridge.jit
def draw_floats(x):
    return tl.rand(123, x), tl.randn(2**40 + 5, x.to(tl.int64) << 31)


def test_random_numbers(launch):
    # The known answer of Philox-4x32-10 for a zero key and counter.
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    check(launch, draw_integers, np.zeros(1, np.uint32), words)
    # From Triton 3.6.0.
    uniform = [0.13389549, 0.72070062, 0.34458476, 0.23751315]
    normal = [-0.11004948, 0.66586649, -0.014928018, -1.737456]
    check(launch, draw_floats, np.arange(4, dtype=np.int32), [uniform, normal], np.float32, 1e-6)


@ridge.jit
def assemble(x):
    ptx = "min.s32 $0, $2, $3; max.s32 $1, $2, $3;"
    return tl.inline_asm_elementwise(ptx, "=&r,=r,r,r", [x, 5], (tl.int32, tl.int32), True, 1)


def test_inline_assembly(launch):
    x = np.arange(16, dtype=np.int32)
    check(launch, assemble, x, [np.minimum(x, 5), np.maximum(x, 5)])
