"""The libdevice functions that follow from others. The rest map to ops of the math dialect."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def isnan(x):
    return x != x


@triton.jit
def isinf(x):
    return tl.abs(x) == float("inf")


@triton.jit
def finitef(x):
    return tl.abs(x) < float("inf")


isfinited = finitef


@triton.jit
def signbit(x):
    bits = x.to(tl.get_int_dtype(x.dtype.primitive_bitwidth, True), bitcast=True)
    return (bits < 0).to(tl.int32)


@triton.jit
def nextafter(x, y):
    bits = x.to(tl.get_int_dtype(x.dtype.primitive_bitwidth, True), bitcast=True)
    outward = (x < y) == (bits >= 0)
    step = (bits + tl.where(outward | (x == 0), 1, -1).to(bits.dtype)).to(x.dtype, bitcast=True)
    step = tl.where((x == 0) & ((y < 0) != (bits < 0)), -step, step)
    return tl.where(x == y, y, tl.where(isnan(x) | isnan(y), float("nan"), step)).to(x.dtype)


@triton.jit
def logb(x):
    """Subnormal numbers are first scaled into the normal range."""
    size = tl.abs(x).to(tl.float64)
    is_tiny = size < 1e-300
    field = double_as_longlong(tl.where(is_tiny, size * 2.0**64, size)) >> 52
    exponent = (field - tl.where(is_tiny, 1023 + 64, 1023)).to(x.dtype)
    return tl.where(x == 0, -float("inf"), tl.where(finitef(x), exponent, tl.abs(x)))


@triton.jit
def ilogb(x):
    exponent = logb(x)
    beyond = tl.where(isinf(x), 2**31 - 1, -(2**31))
    return tl.where(finitef(exponent), exponent.to(tl.int32), beyond)


@triton.jit
def exp10(x):
    return libdevice.pow(10.0, x)


@triton.jit
def fast_exp10f(x):
    return tl.exp2(x * 3.321928094887362)


@triton.jit
def rcp64h(x):
    """An approximate reciprocal: only the upper 32 bits of the operand and the result count."""
    return hiloint2double(double2hiint(libdevice.rcp_rn(hiloint2double(double2hiint(x), 0))), 0)


@triton.jit
def rcbrt(x):
    return libdevice.rcp_rn(libdevice.cbrt(x))


@triton.jit
def hypot(x, y):
    """Scales by the longer side, so that the squares cannot overflow."""
    zero = tl.zeros((), (x + y).dtype)
    x, y = tl.abs(x + zero), tl.abs(y + zero)
    longer = tl.maximum(x, y, tl.PropagateNan.ALL)
    ratio = libdevice.div_rn(tl.minimum(x, y), longer)
    length = tl.where(longer == 0, 0.0, longer * libdevice.sqrt(1 + ratio * ratio))
    return tl.where(isinf(x) | isinf(y), float("inf"), length)


@triton.jit
def rhypot(x, y):
    return libdevice.rcp_rn(hypot(x, y))


@triton.jit
def norm3d(x, y, z):
    return hypot(hypot(x, y), z)


@triton.jit
def norm4d(x, y, z, w):
    return hypot(hypot(x, y), hypot(z, w))


@triton.jit
def rnorm3d(x, y, z):
    return libdevice.rcp_rn(norm3d(x, y, z))


@triton.jit
def rnorm4d(x, y, z, w):
    return libdevice.rcp_rn(norm4d(x, y, z, w))


@triton.jit
def ldexp(x, n):
    """In fp64 and in three steps, so that no factor leaves the range."""
    n = tl.clamp(n, -3000, 3000)
    third = ((n // 3 + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)
    rest = ((n - n // 3 * 2 + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)
    return (x * third * third * rest).to(x.dtype)


scalbn = ldexp


@triton.jit
def fdim(x, y):
    return tl.where(x <= y, 0.0, x - y)


@triton.jit
def saturatef(x):
    return tl.clamp(x, 0.0, 1.0)


@triton.jit
def normcdf(x):
    return 0.5 * libdevice.erfc(x * -0.7071067811865476)


@triton.jit
def remainder(x, y):
    """Modulo twice the divisor, no more than two subtractions are left, and each is exact."""
    divisor = tl.abs(tl.where(True, y, x))
    rest = libdevice.fmod(tl.abs(x), 2 * divisor)
    is_past_half = 2 * rest > divisor
    rest = tl.where(is_past_half, rest - divisor, rest)
    rest = tl.where(is_past_half & (2 * rest >= divisor), rest - divisor, rest)
    return tl.where(signbit(x) != 0, -rest, rest)


@triton.jit
def llrint(x):
    return libdevice.rint(x).to(tl.int64)


@triton.jit
def llround(x):
    return libdevice.round(x).to(tl.int64)


@triton.jit
def float_as_int(x):
    return x.to(tl.int32, bitcast=True)


# Triton gives int32 for all of libdevice's unsigned results.
float_as_uint = float_as_int


@triton.jit
def int_as_float(x):
    return x.to(tl.float32, bitcast=True)


uint_as_float = int_as_float


@triton.jit
def double_as_longlong(x):
    return x.to(tl.int64, bitcast=True)


@triton.jit
def longlong_as_double(x):
    return x.to(tl.float64, bitcast=True)


@triton.jit
def double2hiint(x):
    return (double_as_longlong(x) >> 32).to(tl.int32)


@triton.jit
def double2loint(x):
    return double_as_longlong(x).to(tl.int32)


@triton.jit
def hiloint2double(high, low):
    return longlong_as_double(tl.cast(high, tl.int64) << 32 | tl.cast(low, tl.uint32))


@triton.jit
def byte_perm(x, y, selector):
    pool = (tl.cast(y, tl.uint32).to(tl.uint64) << 32) | tl.cast(x, tl.uint32).to(tl.uint64)
    picks = tl.cast(selector, tl.uint64)
    result = 0
    for i in tl.static_range(4):
        result |= ((pool >> (picks >> 4 * i & 7) * 8) & 0xFF).to(tl.int32) << 8 * i
    return result


@triton.jit
def ffs(x):
    return x.dtype.int_bitwidth - libdevice.clz(x & -x)


@triton.jit
def mulhi(x, y):
    high = tl.umulhi(x, y)
    if high.dtype.is_int_signed():
        high -= tl.where(x < 0, y, 0) + tl.where(y < 0, x, 0)
    return high


@triton.jit
def mul24(x, y):
    """The shifts extend the lowest 24 bits as the type's sign says."""
    x, y = tl.where(True, x, y), tl.where(True, y, x)
    return (x << 8 >> 8) * (y << 8 >> 8)


@triton.jit
def hadd(x, y):
    return (x & y) + ((x ^ y) >> 1)


@triton.jit
def rhadd(x, y):
    return (x | y) - ((x ^ y) >> 1)


@triton.jit
def sad(x, y, z):
    distance = tl.maximum(x, y) - tl.minimum(x, y)
    return distance + tl.cast(z, distance.dtype)


@triton.jit
def brev(x):
    """Swaps neighbouring bits, then pairs of them, and so on."""
    width: tl.constexpr = x.dtype.int_bitwidth
    bits = x.to(tl.get_int_dtype(width, False))
    for level in tl.static_range(tl._log2(width)):
        lower = tl.full((), (2**width - 1) // (2**2**level + 1), bits.dtype)
        bits = (bits & lower) << 2**level | (bits >> 2**level) & lower
    return bits.to(x.dtype)
