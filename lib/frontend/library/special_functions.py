"""The special functions of libdevice that the math dialect lacks. They compute in fp64."""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

# Stirling's series for log(gamma(z)), in odd powers of 1 / z. From z = 10 up it is good to 1e-16.
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
STIRLING_START = 10
LEAST_PRODUCT = 362880  # 1 * 2 * ... * (STIRLING_START - 1)
# A least-squares fit of erfinv(x) / x in powers of (w - 4) / (w + 10), for w = -log(1 - x * x). It
# is good to 2e-9 up to w = 16, which covers every fp32 below 1.
# fmt: off
INVERSE_ERF = (
    1.85877911045, 3.19696550967, 1.78163910667, -0.193367860863, 1.83855775121, 4.09874771405,
    -1.86142284563, -6.80655726695, 7.56726090436, 18.7473242494, -13.0646424915, -35.3700647797,
    21.6250070159, 50.0741734985, -17.0006181556, -31.0392593327,
)
# Chebyshev fits of erfinv(x) / x * u, for u = 1 / sqrt(w + 9), in powers of u scaled to [-1, 1].
# They are good to 1e-16 between these values of w, which cover every fp64.
INVERSE_ERF_ENDS = (0, 12, 745)
INVERSE_ERF_PIECES = (
    (
        0.5219364060093741, -0.23343931119792802, -0.02489228350559706, 0.02407593410569726,
        0.01533174550182017, -0.00293714897584537, -0.00647813727623077, -0.0002762094379164,
        0.0024198663873854, 0.0004979969313579, -0.00082723011870616, -0.00030751293407304,
        0.00025713670446013, 0.00015223036148618, -7.021010293414e-05, -6.7469152574e-05,
        1.511232323532e-05, 2.753518377514e-05, -1.45197031685e-06, -1.031493231348e-05,
        -7.1854192379e-07, 3.42582928756e-06, 4.7130801964e-07, -9.3135012125e-07,
        -1.3346441248e-07, 1.7851983638e-07, 1.641220621e-08, -1.746612916e-08,
    ),
    (
        0.9077842811945116, -0.13084742826674503, -0.04986768047212443, -0.0047183224049966,
        -0.0018204094126424, -0.00035872643695322, -0.00014858608548722, -3.154754276345e-05,
        -1.624739931397e-05, -2.60938682594e-06, -2.2155894613e-06, -3.373783984e-08,
        -3.6949575355e-07, -1.4904216305e-07, -2.0999414978e-07, 8.3613376542e-07, 6.8296396977e-07,
        -1.78660155835e-06, -1.64622471932e-06, 4.31252613415e-06, 6.1858009944e-06,
        -1.82994868333e-06, -6.83707268641e-06, -1.2012146235e-06, 3.68131949266e-06,
        1.4577159934e-06, -1.04154416435e-06, -5.6438149732e-07, 1.2580712994e-07, 8.297500096e-08,
    ),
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
def _apply_horner(coefficients, x):
    total = tl.full(x.shape, coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@triton.jit
def _evaluate_polynomial(coefficients, x):
    """The constant term comes first. Even and odd powers make two chains, which can overlap."""
    square = x * x
    return _apply_horner(coefficients[::2], square) + x * _apply_horner(coefficients[1::2], square)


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
def lgamma(x):
    """gamma(z + 1) = z gamma(z) takes a small argument up to where Stirling's series holds, and
    gamma(-z) = -pi / (z sin(pi z) gamma(z)) reflects a negative one. One logarithm serves both.
    """
    size = tl.abs(_widen(x))
    is_small = size < STIRLING_START
    product = size + 1
    for step in tl.static_range(2, STIRLING_START):
        product *= size + step
    z = tl.where(is_small, size + STIRLING_START, size)
    inverse = 1 / z
    series = _evaluate_polynomial(STIRLING, inverse * inverse) * inverse
    shifted = (z - 0.5) * (libdevice.log(z) - 1) + (math.log(math.tau) - 1) / 2 + series
    # Scaled by the least product, a tiny sine does not underflow.
    sine = tl.abs(sinpi(size)) * tl.where(is_small, LEAST_PRODUCT / product, size * LEAST_PRODUCT)
    logarithm = libdevice.log(tl.where(x < 0, sine, tl.where(is_small, size * product, 1.0)))
    result = tl.where(x < 0, math.log(math.pi * LEAST_PRODUCT) - shifted, shifted) - logarithm
    result = tl.where((x == 1) | (x == 2), 0.0, result)
    return tl.where(libdevice.isinf(x) | ((x < 0) & ~(sine > 0)), float("inf"), result).to(x.dtype)


@triton.jit
def tgamma(x):
    wide = _widen(x)
    sine = sinpi(wide)
    result = libdevice.copysign(libdevice.exp(lgamma(wide)), tl.where(x < 0, sine, wide))
    return tl.where((x < 0) & ~(tl.abs(sine) > 0), float("nan"), result).to(x.dtype)


@triton.jit
def _evaluate_piece(u, piece):
    high: tl.constexpr = (INVERSE_ERF_ENDS[piece] + 9) ** -0.5
    low: tl.constexpr = (INVERSE_ERF_ENDS[piece + 1] + 9) ** -0.5
    scaled = (u - (high + low) / 2) * (2 / (high - low))
    return _evaluate_polynomial(INVERSE_ERF_PIECES[piece], scaled)


@triton.jit
def _invert_erf(y, rest):
    """The r >= 0 with erf(r) = y and erfc(r) = rest. Only the smaller of the two need be exact."""
    w = -libdevice.log(rest * (1 + y))
    size = libdevice.sqrt(w + 9)
    u = 1 / size
    near, far = _evaluate_piece(u, 0), _evaluate_piece(u, 1)
    root = y * size * tl.where(w < INVERSE_ERF_ENDS[1], near, far)
    return tl.where(rest == 0, float("inf"), root)


@triton.jit
def erfinv(x):
    wide = _widen(x)
    if x.dtype == tl.float32:
        w = -libdevice.log(1 - wide * wide)
        series = _evaluate_polynomial(INVERSE_ERF, (w - 4) / (w + 10))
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
