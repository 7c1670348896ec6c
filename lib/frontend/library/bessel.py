"""The Bessel functions of libdevice. They compute in fp64.

The series and recurrences are those of the NIST Digital Library of Mathematical Functions,
chapter 10.
"""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

# From here up, the asymptotic expansion of I is good to 1e-16 within ASYMPTOTIC_TERMS.
ASYMPTOTIC_START = 25
ASYMPTOTIC_TERMS = 20
# Below that, its power series is.
SERIES_TERMS = 64
INF = float("inf")

# Chebyshev fits for the orders 0 and 1, which change J and Y by under 1e-15. Below FAR_START they
# are in powers of 2 (x / FAR_START)**2 - 1: (1 - J0) / x**2 and J1 / x; and what is left of Y0 and
# of Y1 / x without their logarithms and the pole.
FAR_START = 8
# fmt: off
NEAR_J = (
    (
        0.02981782297313082, -0.05888973695112636, 0.07915440204760084, -0.05390162680792268,
        0.021452268647181808, -0.005593892214464652, 0.0010317406967228677, -0.0001419682401103334,
        1.51532717213734e-05, -1.2924617003273e-06, 9.01742140037e-08, -5.2444788603e-09,
        2.582648266e-10, -1.0958917e-11, 4.013147e-13,
    ),
    (
        -0.05814382795599107, 0.08105866038589796, 0.15151665143806636, -0.2595948652859303,
        0.15858376432721838, -0.05474581821284722, 0.012456814392263375, -0.0020290394945706,
        0.000249494581359726, -2.4045748659687e-05, 1.86845260372e-06, -1.19670818679e-07,
        6.431190177e-09, -2.9430138e-10, 1.1658972e-11, -4.00457e-13,
    ),
)
NEAR_Y = (
    (
        -0.38225065445942497, -0.8284358903604587, 1.6470964788745432, 0.14412632369302475,
        -1.077547733821527, 0.6721770783431679, -0.21895747096229642, 0.04636704768137512,
        -0.00702574105499188, 0.00080615860596164, -7.27954236866e-05, 5.3213188104e-06,
        -3.2184503839e-07, 1.639087501e-08, -7.165822e-10, 2.692694e-11,
    ),
    (
        0.07075985882118005, -0.24337743079193114, 0.02336757172099348, 0.23507209206669755,
        -0.19639839859930203, 0.07854786922242532, -0.01962875683311711, 0.00342249073991885,
        -0.000443817343442015, 4.4674330126464e-05, -3.60100002259e-06, 2.38049304205e-07,
        -1.3153147367e-08, 6.16968803e-10, -2.4995315e-11, 8.76e-13,
    ),
)
# From there up they are in powers of 2 (FAR_START / x)**2 - 1: Hankel's P, and his Q times x.
FAR_P = (
    (
        0.9994572757882519, -0.00053636731921407, 6.13741608128e-06, -2.0527446059e-07,
        1.280374774e-08, -1.21223316e-09, 1.550641e-10, -2.462954e-11, 4.67429e-12, -1.29767e-12,
        3.455e-13,
    ),
    (
        1.0009070262780821, 0.0008988049416717, -7.95969469968e-06, 2.4536763987e-07,
        -1.470849845e-08, 1.36042835e-09, -1.713728e-10, 2.693411e-11, -5.0715e-12, 1.39588e-12,
        -3.6972e-13,
    ),
)
FAR_Q = (
    (
        -0.124440911036108, 0.0005466519279557, -1.18171106703e-05, 5.684970272e-07, -4.5349624e-08,
        5.1471115e-09, -7.580649e-10, 1.343066e-10, -2.79177e-11, 8.7147e-12, -2.4985e-12,
    ),
    (
        0.3742149922195917, -0.0007697167057731, 1.45696148195e-05, -6.633566849e-07,
        5.13609494e-08, -5.7218265e-09, 8.320654e-10, -1.461147e-10, 3.01665e-11, -9.3414e-12,
        2.6658e-12,
    ),
)
# fmt: on


@triton.jit
def _expand_asymptotically(x, order):
    """The even and the odd terms of Hankel's expansion."""
    step = 0.125 / x
    term = tl.full(x.shape, 1, tl.float64)
    even, odd = tl.zeros_like(x), tl.zeros_like(x)
    for k in range(1, ASYMPTOTIC_TERMS, 2):
        n = k.to(tl.float64)
        even += term
        term *= step * ((4 * order * order - (2 * n - 1) * (2 * n - 1)) / n)
        odd += term
        term *= step * ((4 * order * order - (2 * n + 1) * (2 * n + 1)) / (n + 1))
    return even, odd


@triton.jit
def _evaluate_far(x, order):
    """J and Y of order 0 or 1. Expanding cos(x - pi / 4) keeps the angle exact."""
    inverse = 1 / x
    scaled = inverse * inverse * (2 * FAR_START**2) - 1
    p = libdevice._evaluate_polynomial(FAR_P[order], scaled)
    q = libdevice._evaluate_polynomial(FAR_Q[order], scaled) * inverse
    angle = tl.where(x == INF, 0, x)
    sine, cosine = libdevice.sin(angle), libdevice.cos(angle)
    cosine, sine = cosine + sine, sine - cosine
    if order == 1:
        cosine, sine = sine, -cosine
    size = libdevice.sqrt(inverse * (1 / math.pi))
    return size * (p * cosine - q * sine), size * (p * sine + q * cosine)


@triton.jit
def _evaluate_near(x, order):
    square = x * x
    scaled = square * (2 / FAR_START**2) - 1
    j = libdevice._evaluate_polynomial(NEAR_J[order], scaled)
    y = libdevice._evaluate_polynomial(NEAR_Y[order], scaled)
    logarithm = libdevice.log(x) * (2 / math.pi)
    if order == 0:
        j = 1 - square * j
        return j, y + logarithm * j
    return x * j, tl.where(x == 0, -INF, x * (y + logarithm * j) - (2 / math.pi) / x)


@triton.jit
def _evaluate(x, order):
    """J and Y of order 0 or 1, for x >= 0."""
    near, far = _evaluate_near(x, order), _evaluate_far(x, order)
    return [tl.where(x < FAR_START, near[kind], far[kind]) for kind in (0, 1)]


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
    for k in range(SERIES_TERMS, 0, -1):
        near = 1 + near * square * (1 / (k * (k + order)).to(tl.float64))
    even, odd = _expand_asymptotically(x, order)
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
