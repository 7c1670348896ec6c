"""The CPU's own math functions, conversions and integer division, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])
COUNT = 1 << 17
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 1e-45, 3.4028235e38, -3.4028235e38]


@ridge.jit
def apply(out, x, NAME: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i)
    if NAME == "pow" or NAME == "fmod":
        values = getattr(tl.extra.libdevice, NAME)(values, tl.load(x + (i ^ 1)))
    elif NAME != "cast":
        values = getattr(tl.extra.libdevice, NAME)(values)
    tl.store(out + i, values)


@ridge.jit
def divide(quotients, remainders, a, b, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(quotients + i, tl.load(a + i) // tl.load(b + i))
    tl.store(remainders + i, tl.load(a + i) % tl.load(b + i))


def run(launch, name, x, dtype, block=256, **options):
    out = np.empty(x.shape, dtype)
    launch(apply, (x.size // block,), out, x, name, block, **options)
    return out


def sample_floats(reach):
    """The special values, half over all bit patterns, and half spread evenly up to `reach`.

    Some of the last are in order, so that whole vectors lie on either side of each limit.
    """
    rng = np.random.default_rng(1)
    patterns = rng.integers(0, 1 << 32, COUNT // 2 - len(SPECIAL), np.uint32).view(np.float32)
    even = rng.uniform(-reach, reach, COUNT // 2)
    even[: COUNT // 4].sort()
    return np.concatenate([np.float32(SPECIAL), patterns, np.float32(even)])


@pytest.mark.parametrize("block", [256, 1])
@pytest.mark.parametrize(
    ("name", "reach"),
    [
        ("exp", 110),
        ("exp2", 155),
        ("log", 2),
        ("log2", 2),
        ("tanh", 3),
        ("erf", 4.2),
        ("sin", 1 << 17),
        ("cos", 7),
    ],
)
def test_functions_are_within_two_ulp(launch, name, reach, block):
    x = sample_floats(reach)
    got = run(launch, name, x, np.float32, block)
    with np.errstate(all="ignore"):
        exact = (np.vectorize(math.erf) if name == "erf" else getattr(np, name))(np.float64(x))
        rounded = np.float32(exact)
        is_ordinary = np.isfinite(rounded) & (exact != 0)
        errors = np.abs(got - exact) / np.spacing(np.abs(rounded))
    np.testing.assert_array_equal(got[~is_ordinary], rounded[~is_ordinary])
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    if name in ("sin", "cos"):
        is_ordinary &= np.abs(got - exact) > 1e-10
    assert errors[is_ordinary].max() <= 2


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, np.float64) for name in ("exp", "log", "sin", "tanh", "pow")]
    + [(name, np.float32) for name in ("pow", "log1p", "expm1", "tan", "arcsinh")],
)
def test_the_library_s_functions_are_within_four_ulp(launch, name, dtype):
    with np.errstate(invalid="ignore"):
        x = sample_floats(20)[::4].astype(dtype)
    x[: len(SPECIAL)] = SPECIAL
    got = run(launch, name.replace("arc", "a"), x, dtype)
    with np.errstate(all="ignore"):
        wide = np.longdouble(x)
        exact = wide ** wide[np.arange(x.size) ^ 1] if name == "pow" else getattr(np, name)(wide)
        rounded = exact.astype(dtype)
        errors = np.abs(got - exact) / np.spacing(np.abs(rounded))
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite])
    assert errors[is_finite].max() <= 4


def test_exp_of_doubles_is_within_one_ulp_up_to_its_limits(launch):
    x = np.append(np.linspace(-750, 712, 1 << 14), np.linspace(-1, 1, 1 << 14))
    with np.errstate(all="ignore"):
        exact = np.exp(np.longdouble(x))
        rounded = np.float64(exact)
        got, is_finite = run(launch, "exp", x, np.float64), np.isfinite(rounded)
        errors = np.abs(got - exact) / np.spacing(rounded)
    np.testing.assert_array_equal(got[~is_finite], np.inf)
    assert errors[is_finite].max() <= 1


def test_usual_powers_are_within_one_ulp_and_whole_ones_exact(launch):
    rng = np.random.default_rng(0)
    x = np.float32(np.exp(rng.uniform(-3, 3, 1 << 15)))
    x[:4096] = rng.integers(1, 9, 4096)
    x[4096:8192:2] = rng.uniform(0.92, 1.08, 2048)
    x[4097:8192:2] = rng.uniform(1, 1000, 2048)
    got, exact = run(launch, "pow", x, np.float32), np.float64(x) ** x[np.arange(x.size) ^ 1]
    np.testing.assert_array_equal(got[:4096], exact[:4096])
    assert (np.abs(got - exact) / np.spacing(np.float32(exact))).max() <= 1


@ridge.jit
def raise_to(out, x, power, CONSTANT: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.extra.libdevice.pow(tl.load(x + i), CONSTANT or power))


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("power", [-2.0, -1.0, -0.5, 0.5, 2.0, 3.0, 4.0])
def test_powers_by_a_scalar_are_as_in_c(launch, power, is_constant):
    x = sample_floats(20)
    got = np.empty_like(x)
    launch(raise_to, (x.size // 256,), got, x, power, power * is_constant)
    with np.errstate(all="ignore"):
        exact = np.longdouble(x) ** np.full(x.size, power, np.longdouble)
        rounded = np.float32(exact)
        errors = np.abs(got - exact) / np.spacing(np.abs(rounded))
    is_ordinary = np.isfinite(rounded) & (exact != 0)
    np.testing.assert_array_equal(got[~is_ordinary], rounded[~is_ordinary])
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))
    assert errors[is_ordinary].max() <= 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_are_exact(launch, dtype):
    with np.errstate(invalid="ignore"):
        x = sample_floats(20).astype(dtype)
        # These quotients are rounded up to a whole number.
        multiples = x[-4095::2] * np.arange(1, 2049, dtype=dtype)
        x[-4096::2] = np.nextafter(multiples, dtype(0))
        want = np.fmod(x, x[np.arange(x.size) ^ 1])
    got = run(launch, "fmod", x, dtype)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("name", ["exp", "exp2"])
def test_a_nan_hides_no_extreme_in_another_lane(launch, name):
    x = np.zeros((COUNT // 64, 64), np.float32)
    rows = np.arange(len(x))
    x[rows, rows % 64] = np.nan
    x[rows, rows // 64 % 8 * 8 + rows % 8] = np.resize([-np.inf, -200, 200], len(x))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.ravel())
    np.testing.assert_array_equal(run(launch, name, x.ravel(), np.float32), expected)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("disabled", [[], ["wide-vectors"]])
def test_halves_convert_exactly(launch, half, disabled):
    def convert(x, dtype):
        return run(launch, "cast", x, dtype, disabled_optimisations=disabled).astype(np.float32)

    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(convert(every, np.float32), wide)
        ties = np.float32((np.float64(wide) + np.roll(wide, 1)) / 2)
        for x in (ties, np.nextafter(ties, np.float32(0)), sample_floats(70000)):
            want = x.astype(half).astype(np.float32)
            np.testing.assert_array_equal(convert(x, half), want)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
def test_floats_saturate_to_integers(launch, dtype):
    x, limits = sample_floats(5e9)[::128].copy(), np.iinfo(dtype)
    x[: len(SPECIAL)] = SPECIAL
    want = [0 if math.isnan(v) else int(min(max(v, limits.min), limits.max)) for v in x.tolist()]
    assert run(launch, "cast", x, dtype).tolist() == want


@pytest.mark.parametrize("block", [64, 1])
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64])
def test_division_never_traps(launch, dtype, block):
    limits = np.iinfo(dtype)
    edges = np.int64([0, 1, -1, 7, -7, limits.min, limits.max, limits.max - 1]).astype(dtype)
    a, b = np.repeat(edges, 8), np.tile(edges, 8)
    quotients, remainders = np.empty_like(a), np.empty_like(a)
    launch(divide, (64 // block,), quotients, remainders, a, b, block)
    for x, y, quotient, remainder in zip(
        *map(np.ndarray.tolist, (a, b, quotients, remainders)), strict=True
    ):
        exact = abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1) if y else 0
        assert (quotient - exact) % (1 << limits.bits) == 0
        assert remainder == (x - exact * y if y else 0)
