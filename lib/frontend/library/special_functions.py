"""The special functions of libdevice that the math dialect lacks. They compute in fp64."""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

# Stirling's series for log(gamma(z)), in odd powers of 1 / z. From z = 10 up it is good to 1e-16.
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
STIRLING_START = 10
# A least-squares fit of erfinv(x) / x in powers of (w - 4) / (w + 10), for w = -log(1 - x * x). It
# is good to 2e-9 up to w = 16, which covers every fp32 below 1.
# fmt: off
INVERSE_ERF = (
    1.85877911045, 3.19696550967, 1.78163910667, -0.193367860863, 1.83855775121, 4.09874771405,
    -1.86142284563, -6.80655726695, 7.56726090436, 18.7473242494, -13.0646424915, -35.3700647797,
    21.6250070159, 50.0741734985, -17.0006181556, -31.0392593327,
)
# fmt: on


@triton.jit
def _widen(x):
    tl.static_assert(
        x.dtype == tl.float32 or x.dtype == tl.float64,
        f"it needs fp32 or fp64, not {x.dtype}; convert with .to(tl.float32)",
    )
    return x.to(tl.float64)


@triton.jit
def _reduce_half_turns(x):
    """x modulo 2, from -1 to 1. No step rounds."""
    return x - 2 * libdevice.rint(x * 0.5)


@triton.jit
def sinpi(x):
    angle = _reduce_half_turns(_widen(x))
    nearest = tl.minimum(tl.abs(angle), 1 - tl.abs(angle))
    return libdevice.copysign(libdevice.sin(nearest * math.pi), angle).to(x.dtype)


@triton.jit
def cospi(x):
    return libdevice.sin((0.5 - tl.abs(_reduce_half_turns(_widen(x)))) * math.pi).to(x.dtype)


@triton.jit
def _log_gamma_of_positive(x):
    """gamma(z + 1) = z gamma(z) takes a small argument up to where the series holds."""
    is_small = x < STIRLING_START
    product = x
    for step in tl.static_range(1, STIRLING_START):
        product *= x + step
    z = tl.where(is_small, x + STIRLING_START, x)
    inverse = 1 / z
    series = tl.zeros_like(z)
    for coefficient in reversed(STIRLING):
        series = series * (inverse * inverse) + coefficient
    result = (z - 0.5) * (libdevice.log(z) - 1) + (math.log(math.tau) - 1) / 2 + series * inverse
    result -= libdevice.log(tl.where(is_small, product, 1.0))
    return tl.where((x == 1) | (x == 2), 0.0, result)


@triton.jit
def lgamma(x):
    size = tl.abs(_widen(x))
    direct = _log_gamma_of_positive(size)
    sine = tl.abs(sinpi(size))
    reflected = math.log(math.pi) - libdevice.log(size) - libdevice.log(sine) - direct
    result = tl.where(x < 0, reflected, direct)
    return tl.where(libdevice.isinf(x) | ((x < 0) & (sine == 0)), float("inf"), result).to(x.dtype)


@triton.jit
def tgamma(x):
    wide = _widen(x)
    sine = sinpi(wide)
    result = libdevice.copysign(libdevice.exp(lgamma(wide)), tl.where(x < 0, sine, wide))
    return tl.where((x < 0) & ~(tl.abs(sine) > 0), float("nan"), result).to(x.dtype)


@triton.jit
def _invert_erf(y, rest):
    """The r >= 0 with erf(r) = y and erfc(r) = rest. Only the smaller of the two need be exact.

    Winitzki's approximation is within 0.4%, and Newton's method does the rest: in the tail on the
    logarithm, which is nearly a parabola.
    """
    shape: tl.constexpr = 0.147
    logarithm = libdevice.log(rest * (1 + y))
    middle = 2 / (math.pi * shape) + logarithm / 2
    square = libdevice.sqrt(middle * middle - logarithm / shape) - middle
    root = tl.where(y < 1e-3, y, libdevice.sqrt(square))
    for _ in range(3):
        tail = libdevice.erfc(root)
        error = tl.where(y < 0.5, y - libdevice.erf(root), tail * libdevice.log(tail / rest))
        growth = libdevice.exp(root * root / 2)
        root += error * growth * growth * (math.sqrt(math.pi) / 2)
    return tl.where(rest == 0, float("inf"), root)


@triton.jit
def erfinv(x):
    wide = _widen(x)
    if x.dtype == tl.float32:
        w = -libdevice.log(1 - wide * wide)
        ratio, series = (w - 4) / (w + 10), tl.zeros_like(wide)
        for coefficient in reversed(INVERSE_ERF):
            series = series * ratio + coefficient
        return (wide * tl.where(tl.abs(x) == 1, float("inf"), series)).to(x.dtype)
    return libdevice.copysign(_invert_erf(tl.abs(wide), 1 - tl.abs(wide)), wide).to(x.dtype)


@triton.jit
def erfcinv(x):
    wide = _widen(x)
    root = _invert_erf(tl.abs(1 - wide), tl.where(x < 1, wide, 2 - wide))
    return libdevice.copysign(root, 1 - wide).to(x.dtype)


@triton.jit
def normcdfinv(x):
    return (erfcinv(2 * _widen(x)) * -math.sqrt(2)).to(x.dtype)


@triton.jit
def erfcx(x):
    """From 25 up, where exp(x * x) nears overflow, an asymptotic series takes over."""
    wide = _widen(x)
    series = tl.zeros_like(wide)
    for odd in tl.static_range(13, 0, -2):
        series = 1 - series * (odd / (2 * wide * wide))
    direct = libdevice.exp(wide * wide) * libdevice.erfc(wide)
    return tl.where(x < 25, direct, series / (wide * math.sqrt(math.pi))).to(x.dtype)
