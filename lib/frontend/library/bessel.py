"""The Bessel functions of libdevice. They compute in fp64.

The series and recurrences are those of the NIST Digital Library of Mathematical Functions,
chapter 10.
"""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

EULER_GAMMA = 0.5772156649015329
# From here up, the asymptotic expansions are good to 1e-16 within ASYMPTOTIC_TERMS.
ASYMPTOTIC_START = 25
ASYMPTOTIC_TERMS = 20
# Below that, J and I of this order no longer matter beside those of order 0.
NEGLIGIBLE_ORDER = 64
INF = float("inf")


@triton.jit
def _expand_asymptotically(x, order, sign):
    """The even and the odd terms of Hankel's expansion; with sign = -1 they alternate in pairs."""
    step = 0.125 / x
    term = tl.full(x.shape, 1, tl.float64)
    even, odd = tl.zeros_like(x), tl.zeros_like(x)
    for k in range(1, ASYMPTOTIC_TERMS, 2):
        n = k.to(tl.float64)
        even += term
        term *= step * ((4 * order * order - (2 * n - 1) * (2 * n - 1)) / n)
        odd += term
        term *= step * (sign * (4 * order * order - (2 * n + 1) * (2 * n + 1)) / (n + 1))
    return even, odd


@triton.jit
def _evaluate_far(x, order):
    """J and Y of order 0 or 1. Expanding cos(x - pi / 4) keeps the angle exact."""
    p, q = _expand_asymptotically(x, order, -1)
    angle = tl.where(x == INF, 0, x)
    sine, cosine = libdevice.sin(angle), libdevice.cos(angle)
    cosine, sine = cosine + sine, sine - cosine
    if order == 1:
        cosine, sine = sine, -cosine
    size = libdevice.rsqrt(x) / math.sqrt(math.pi)
    return size * (p * cosine - q * sine), size * (p * sine + q * cosine)


@triton.jit
def _evaluate_near(x, order):
    """J by Miller's backward recurrence, and Y by Neumann's series in J.

    The recurrence is for J(k) k! / (x / 2)**k, which neither overflows nor divides by x. The sums
    over even or odd k put those factors back by Horner's rule.
    """
    square = x * x / 4
    even, odd = tl.full(x.shape, 1, tl.float64), tl.zeros_like(x)
    norm, series = tl.zeros_like(x), tl.zeros_like(x)
    for index in range(NEGLIGIBLE_ORDER // 2, 0, -1):
        # `even` and `odd` have the orders 2 m and 2 m + 1.
        m = index.to(tl.float64)
        below, above = square * (1 / (2 * m * (2 * m - 1))), square * (1 / (2 * m * (2 * m + 1)))
        norm = (norm + even) * below
        if order == 0:
            series = -(series + even * (1 / m)) * below
        else:
            series = -(series + odd * ((2 * m + 1) / (m * (m + 1)))) * above
        odd = even - above * odd
        even = odd - below * even
    norm = even + 2 * norm
    logarithm = libdevice.log(x) + (EULER_GAMMA - math.log(2))
    if order == 0:
        return even / norm, (logarithm * even - 2 * series) / norm * (2 / math.pi)
    second_kind = ((logarithm - 1) * odd - series) * (x / 2) - even / x
    return odd * (x / 2) / norm, tl.where(x == 0, -INF, second_kind / norm * (2 / math.pi))


@triton.jit
def _evaluate(x, order):
    """J and Y of order 0 or 1, for x >= 0."""
    near, far = _evaluate_near(x, order), _evaluate_far(x, order)
    return [tl.where(x < ASYMPTOTIC_START, near[kind], far[kind]) for kind in (0, 1)]


@triton.jit
def _recur_upward(x, n, kind):
    """From the orders 0 and 1 to n. For J that is stable only as far as x."""
    current, next = _evaluate(x, 0)[kind], _evaluate(x, 1)[kind]
    for k in range(1, tl.max(n) + 1):
        after = tl.where(next == -INF, next, 2 * k / x * next - current)
        current, next = tl.where(k <= n, next, current), tl.where(k <= n, after, next)
    return current


@triton.jit
def j0(x):
    return _evaluate(tl.abs(libdevice._widen(x)), 0)[0].to(x.dtype)


@triton.jit
def j1(x):
    value = _evaluate(tl.abs(libdevice._widen(x)), 1)[0].to(x.dtype)
    return tl.where(libdevice.signbit(x) != 0, -value, value)


@triton.jit
def y0(x):
    return _evaluate(libdevice._widen(x), 0)[1].to(x.dtype)


@triton.jit
def y1(x):
    return _evaluate(libdevice._widen(x), 1)[1].to(x.dtype)


@triton.jit
def jn(n, x):
    """Beyond order x, the ratios of neighbouring orders come from a continued fraction."""
    n, size = tl.broadcast(n, tl.abs(libdevice._widen(x)))
    stable = tl.where(size < n, size, n).to(tl.int32)
    value = _recur_upward(size, stable, 0)
    highest = tl.maximum(tl.max(tl.where(stable < n, n, 0)), 0)
    ratio = tl.zeros_like(size)
    for k in range(highest + 16 + 6 * tl.sqrt(highest.to(tl.float32)).to(tl.int32), 0, -1):
        ratio = size / (2 * k - size * ratio)
        value *= tl.where((stable < k) & (k <= n), ratio, 1)
    value = tl.where((x < 0) & (n & 1 == 1), -value, value)
    return tl.where(n < 0, float("nan"), value).to(x.dtype)


@triton.jit
def yn(n, x):
    n, wide = tl.broadcast(n, libdevice._widen(x))
    return tl.where(n < 0, float("nan"), _recur_upward(wide, n, 1)).to(x.dtype)


@triton.jit
def _evaluate_modified(x, order):
    """I of order 0 or 1, for x >= 0."""
    square = x * x / 4
    near = tl.full(x.shape, 1, tl.float64)
    for k in range(NEGLIGIBLE_ORDER, 0, -1):
        near = 1 + near * square * (1 / (k * (k + order)).to(tl.float64))
    even, odd = _expand_asymptotically(x, order, 1)
    # In two halves, since exp(x) overflows before the result does.
    half = libdevice.exp(x / 2)
    far = half * ((even - odd) * libdevice.rsqrt(math.tau * x)) * half
    far = tl.where(x == INF, x, far)
    return tl.where(x < ASYMPTOTIC_START, near * (x / 2) if order == 1 else near, far)


@triton.jit
def cyl_bessel_i0(x):
    return _evaluate_modified(tl.abs(libdevice._widen(x)), 0).to(x.dtype)


@triton.jit
def cyl_bessel_i1(x):
    wide = libdevice._widen(x)
    return libdevice.copysign(_evaluate_modified(tl.abs(wide), 1), wide).to(x.dtype)
