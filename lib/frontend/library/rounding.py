"""libdevice's arithmetic and conversions with a rounding mode: "rn" to nearest, "rz" toward zero,
"rd" down and "ru" up. Each takes the nearest result, finds out exactly on which side of it the true
one lies, and moves by one unit if the mode says so.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice

INF = float("inf")


@triton.jit
def _keep_rounded(x):
    """x, through a selection that keeps a product before it and a sum after it from fusing."""
    return tl.where(x == x, x, float("nan"))


@triton.jit
def _unify(x, y):
    return tl.where(True, x, y), tl.where(True, y, x)


@triton.jit
def _direct(mode, nearest, is_too_low, is_too_high):
    if mode == "rz":
        is_negative = libdevice.signbit(nearest) != 0
        is_too_low, is_too_high = is_too_low & is_negative, is_too_high & ~is_negative
    result = nearest
    if mode != "rd":
        result = tl.where(is_too_low, libdevice.nextafter(nearest, INF), result)
    if mode != "ru":
        result = tl.where(is_too_high, libdevice.nextafter(nearest, -INF), result)
    return result


@triton.jit
def _sum_error(x, y, total):
    """What `total`, the rounded x + y, has lost. No step rounds (Dekker)."""
    is_ordered = tl.abs(x) >= tl.abs(y)
    return tl.where(is_ordered, y, x) - (total - tl.where(is_ordered, x, y))


@triton.jit
def _is_product_below(x, y, z):
    """Whether x y < z exactly. The sign survives even where the difference underflows."""
    difference = tl.fma(x, y, -z)
    return (libdevice.signbit(difference) != 0) & (difference == difference)


@triton.jit
def _add(_mode, x, y):
    x, y = _unify(_keep_rounded(x), _keep_rounded(y))
    if _mode == "rn":
        return x + y
    # Rounding down, a sum that cancels is -0.
    nearest = -(-x - y) if _mode == "rd" else x + y
    error = _sum_error(x, y, nearest)
    return _direct(_mode, nearest, error > 0, error < 0)


@triton.jit
def _sub(_mode, x, y):
    return _add(_mode, x, -y)


@triton.jit
def _mul(_mode, x, y):
    x, y = _unify(x, y)
    nearest = _keep_rounded(x * y)
    if _mode == "rn":
        return nearest
    return _direct(
        _mode, nearest, _is_product_below(-x, y, -nearest), _is_product_below(x, y, nearest)
    )


@triton.jit
def _div(_mode, x, y):
    nearest = tl.div_rn(x, y)
    if _mode == "rn":
        return nearest
    x, y = _unify(x, y)
    x, y = tl.where(y < 0, -x, x), tl.abs(y)
    return _direct(
        _mode, nearest, _is_product_below(nearest, y, x), _is_product_below(-nearest, y, -x)
    )


@triton.jit
def _rcp(_mode, x):
    return _div(_mode, 1.0, x)


@triton.jit
def _sqrt(_mode, x):
    root = tl.sqrt_rn(x)
    if _mode == "rn":
        return root
    is_too_high = _is_product_below(-root, root, -x) & (x > 0)
    return _direct(_mode, root, _is_product_below(root, root, x), is_too_high)


@triton.jit
def _get_exponent(x):
    return tl.clamp(libdevice.ilogb(x), -1100, 1100)


@triton.jit
def _fma(_mode, x, y, z):
    if _mode == "rn":
        return tl.fma(x, y, z)
    nearest = -tl.fma(-x, y, -z) if _mode == "rd" else tl.fma(x, y, z)
    x, y, z = [_unify(part, nearest)[0].to(tl.float64) for part in (x, y, z)]

    # Scaled so that nothing overflows or underflows. Where the product and z are far apart, only
    # the sign of the smaller matters, so it may move closer.
    of_x, of_y, of_z = _get_exponent(x), _get_exponent(y), _get_exponent(z)
    scale = tl.maximum(of_x + of_y, tl.where(z == 0, -3000, of_z - 200))
    x, y = libdevice.ldexp(x, -of_x), libdevice.ldexp(y, -of_y)
    z = libdevice.ldexp(z, -tl.minimum(scale, of_z + 200))
    scaled = libdevice.ldexp(nearest.to(tl.float64), -scale)

    # The error of a fused multiply-add, after Boldo and Muller.
    fused, product = tl.fma(x, y, z), _keep_rounded(x * y)
    product_error = tl.fma(x, y, -product)
    low = z + product_error
    high = product + low
    error = ((high - fused) + _sum_error(product, low, high)) + _sum_error(z, product_error, low)
    error = tl.where(fused == scaled, error, fused - scaled)
    is_inexact = (x != 0) & (y != 0)
    return _direct(_mode, nearest, is_inexact & (error > 0), is_inexact & (error < 0))


@triton.jit
def _round_to_integer(mode, x):
    functions: tl.constexpr = {
        "rn": libdevice.rint,
        "rz": libdevice.trunc,
        "rd": libdevice.floor,
        "ru": libdevice.ceil,
    }
    return functions[mode](x)


@triton.jit
def _saturate(x, dtype):
    """A whole number as an integer. What NaN gives is as in PTX."""
    least: tl.constexpr = dtype.get_int_min_value()
    most: tl.constexpr = dtype.get_int_max_value()
    fits = x < float(most + 1)
    result = tl.where(fits, tl.where(fits, tl.maximum(x, float(least)), 0).to(dtype), most)
    is_wide: tl.constexpr = x.dtype == tl.float64 or dtype.int_bitwidth == 64
    return tl.where(x == x, result, tl.full((), is_wide << dtype.int_bitwidth - 1, dtype))


@triton.jit
def _convert_to(dtype, mode, x):
    if dtype.is_int():
        return _saturate(_round_to_integer(mode, x), dtype)
    nearest = x.to(dtype)
    if mode == "rn":
        return nearest
    if x.dtype.is_floating():
        return _direct(mode, nearest, nearest < x, nearest > x)
    is_beyond = nearest >= float(x.dtype.get_int_max_value() + 1)
    back = _saturate(nearest, x.dtype)
    return _direct(mode, nearest, back < x, is_beyond | (back > x))


@triton.jit
def _convert(_conversion, x):
    source: tl.constexpr = _conversion[0]
    tl.static_assert(
        isinstance(x, tl.constexpr) or x.dtype.is_floating() == source.is_floating(),
        f"it needs {source}, not {x.dtype}; convert with .to()",
    )
    result = _convert_to(*_conversion[1:], tl.full((), x, source) if not x.shape else x.to(source))
    # Triton gives the bits of an unsigned result as a signed integer.
    if result.dtype.is_int():
        return result.to(tl.get_int_dtype(result.dtype.int_bitwidth, True))
    return result
