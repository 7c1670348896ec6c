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


@triton.jit
def isfinited(x):
    return finitef(x)


@triton.jit
def signbit(x):
    bits = x.to(tl.get_int_dtype(x.dtype.primitive_bitwidth, True), bitcast=True)
    return (bits < 0).to(tl.int32)


@triton.jit
def exp10(x):
    return libdevice.pow(10.0, x)


@triton.jit
def fast_exp10f(x):
    return tl.exp2(x * 3.321928094887362)


@triton.jit
def rcp_rn(x):
    return libdevice.div_rn(1.0, x)


@triton.jit
def rcbrt(x):
    return rcp_rn(libdevice.cbrt(x))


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
def ldexp(x, n):
    """In fp64 and in three steps, so that no factor leaves the range."""
    n = tl.clamp(n, -3000, 3000)
    third = ((n // 3 + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)
    rest = ((n - n // 3 * 2 + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)
    return (x * third * third * rest).to(x.dtype)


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
def llrint(x):
    return libdevice.rint(x).to(tl.int64)


@triton.jit
def llround(x):
    return libdevice.round(x).to(tl.int64)


@triton.jit
def float2int_rn(x):
    return libdevice.rint(x).to(tl.int32)


@triton.jit
def float2int_rz(x):
    return x.to(tl.int32)


@triton.jit
def float2int_rd(x):
    return libdevice.floor(x).to(tl.int32)


@triton.jit
def float2int_ru(x):
    return libdevice.ceil(x).to(tl.int32)


@triton.jit
def float_as_int(x):
    return x.to(tl.int32, bitcast=True)


@triton.jit
def float_as_uint(x):
    return x.to(tl.uint32, bitcast=True)


@triton.jit
def int_as_float(x):
    return x.to(tl.float32, bitcast=True)


@triton.jit
def uint_as_float(x):
    return int_as_float(x)


@triton.jit
def ffs(x):
    return x.dtype.int_bitwidth - libdevice.clz(x & -x)


@triton.jit
def mulhi(x, y):
    high = tl.umulhi(x, y)
    if high.dtype.is_int_signed():
        high -= tl.where(x < 0, y, 0) + tl.where(y < 0, x, 0)
    return high
