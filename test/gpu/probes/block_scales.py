"""`tl.dot_scaled` in each format. Scales are near 1, so that all sums are exact."""

import numpy as np
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import E4M3, E5M2, integers

E2M1_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
# The formats of the lhs and the rhs, and the elements that share a scale.
FORMATS = [
    ("e4m3", "e5m2", 32),
    ("e4m3", "e2m1", 32),
    ("e2m1", "e5m2", 32),
    ("e2m1", "e2m1", 32),
    ("e2m1", "e2m1", 16),
]


@ridge.jit
def load_scales(scales, lines, start, K, STEP: tl.constexpr, BLOCK: tl.constexpr):
    if scales is not None:
        per_line = K // STEP * (STEP // BLOCK)
        columns = start // STEP * (STEP // BLOCK) + tl.arange(0, STEP // BLOCK)
        return tl.load(scales + lines[:, None] * per_line + columns[None, :])


@ridge.jit
def scaled_matmul(
    a,
    a_scales,
    b,
    b_scales,
    c,
    K,
    b_line_stride,
    b_depth_stride,
    FORMATS: tl.constexpr,
    TILE: tl.constexpr,
):
    LHS: tl.constexpr = FORMATS[0]
    RHS: tl.constexpr = FORMATS[1]
    STEP: tl.constexpr = TILE[2]
    LHS_BYTES: tl.constexpr = STEP // 2 if LHS == "e2m1" else STEP
    RHS_BYTES: tl.constexpr = STEP // 2 if RHS == "e2m1" else STEP
    m, n = tl.arange(0, TILE[0]), tl.arange(0, TILE[1])
    left = a + m[:, None] * (K // STEP * LHS_BYTES) + tl.arange(0, LHS_BYTES)[None, :]
    right = b + n[None, :] * b_line_stride + tl.arange(0, RHS_BYTES)[:, None] * b_depth_stride
    total = tl.zeros([TILE[0], TILE[1]], tl.float32)
    for start in range(0, K, STEP):
        lhs_scales = load_scales(a_scales, m, start, K, STEP, FORMATS[2])
        rhs_scales = load_scales(b_scales, n, start, K, STEP, FORMATS[2])
        lhs, rhs = tl.load(left), tl.load(right)
        total = tl.dot_scaled(lhs, lhs_scales, LHS, rhs, rhs_scales, RHS, total)
        left += LHS_BYTES
        right += RHS_BYTES * b_depth_stride
    tl.store(c + m[:, None] * TILE[1] + n[None, :], total)


def make_operand(lines, depth, format, block, is_scaled, seed):
    """Its codes, its scales, and the numbers that they stand for."""
    random = np.random.default_rng(seed)
    if format == "e2m1":
        nibbles = random.integers(0, 16, (lines, depth), np.uint8)
        codes, values = nibbles[:, ::2] | nibbles[:, 1::2] << 4, E2M1_VALUES[nibbles]
    else:
        codes = integers(lines, depth, dtype={"e4m3": E4M3, "e5m2": E5M2}[format], seed=seed)
        values = codes.astype(np.float64)
    if not is_scaled:
        return codes, None, values
    powers = random.integers(-1, 2, (lines, depth // block))
    factors = 2.0**powers * (1 if block == 32 else random.choice([1, 1.5], powers.shape))
    scales = (powers + 127).astype(np.uint8) if block == 32 else factors.astype(E4M3)
    return codes, scales, values * np.repeat(factors, block, axis=1)


def run(launch, formats, tile=(128, 128, 128), steps=3, order="F", scales_lhs=True, **options):
    (lhs, rhs, block), depth = formats, steps * tile[2]
    a, a_scales, left = make_operand(tile[0], depth, lhs, block, scales_lhs, seed=1)
    b, b_scales, right = make_operand(tile[1], depth, rhs, block, True, seed=2)
    b = np.asarray(b.T, order=order)
    c = np.full(tile[:2], np.nan, np.float32)
    arguments = a, a_scales, b, b_scales, c, depth, b.strides[1], b.strides[0]
    launch(scaled_matmul, (1,), *arguments, formats, tile, **options)
    assert_array_equal(c, left @ right.T)
