"""`wgmma` and `mma.sync` in each type and shape, and the copies and matrix moves that feed them."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import BF16, E4M3, E5M2, integers, product

TYPES = [(t, t) for t in (np.float16, BF16, np.float32, np.int8)]
TYPES += itertools.product([E4M3, E5M2], repeat=2)
COLUMNS = [16, 32, 64, 128, 256]
# The lengths of a row along K, each of which has its own swizzle.
ROW_BYTES = [32, 64, 128]


@ridge.jit
def multiply(
    a,
    b,
    c,
    K,
    STRIDES: tl.constexpr,
    TILE: tl.constexpr,
    NEGATE: tl.constexpr,
    RUN: tl.constexpr = None,
):
    m, n, k = tl.arange(0, TILE[0]), tl.arange(0, TILE[1]), tl.arange(0, TILE[2])
    a += m[:, None] * STRIDES[0] + k[None, :] * STRIDES[1]
    b += k[:, None] * STRIDES[2] + n[None, :] * STRIDES[3]
    if a.dtype.element_ty == tl.int8:
        total = tl.zeros((TILE[0], TILE[1]), tl.int32)
    else:
        total = tl.zeros((TILE[0], TILE[1]), tl.float32)
    for done in range(0, K, TILE[2]):
        lhs = tl.load(a, k[None, :] < K - done, 0.0)
        if NEGATE:
            lhs = (-lhs.to(tl.float32)).to(lhs.dtype)
        rhs = tl.load(b, k[:, None] < K - done, 0.0)
        total = tl.dot(lhs, rhs, total, max_num_imprecise_acc=RUN, out_dtype=total.dtype)
        a += TILE[2] * STRIDES[1]
        b += TILE[2] * STRIDES[2]
    tl.store(c + m[:, None] * STRIDES[4] + n[None, :] * STRIDES[5], total)


def run(launch, types, tile, orders, off=(), negate=False, padding=0, out=np.float32, **options):
    """The tile's depth is in bytes. `padding` misaligns the rows, and leaves a tail along K."""
    m, n, depth = tile[0], tile[1], tile[2] // np.dtype(types[0]).itemsize
    k = 5 * depth + padding
    a = integers(m, k, dtype=types[0]).copy(orders[0])
    b = integers(k, n, dtype=types[1], seed=1).copy(orders[1])
    c = np.ones((m, n), out, orders[2])
    strides = tuple(stride // x.itemsize for x in (a, b, c) for stride in x.strides)
    options["disabled_optimisations"] = list(off)
    launch(multiply, (1,), a, b, c, k, strides, (m, n, depth), negate, **options)
    assert_array_equal(c, (-1 if negate else 1) * product(a, b))


def wgmma(launch, lhs, rhs, columns):
    row_bytes = ROW_BYTES[COLUMNS.index(columns) % len(ROW_BYTES)]
    run(launch, (lhs, rhs), (64, columns, row_bytes), "CFC")


def wgmma_after_cp_async(launch, dtype, orders):
    run(launch, (dtype, dtype), (128, 64, 128), orders, off=["tma"], num_warps=8)


def wgmma_of_transposed_operands(launch, orders, columns):
    run(launch, (np.float16, np.float16), (64, columns, 64), orders)


def wgmma_of_a_computed_lhs(launch, lhs, rhs):
    run(launch, (lhs, rhs), (64, 32, 64), "CFC", negate=True)


@ridge.jit
def multiply_twice(a, b, c, M: tl.constexpr):
    rows, side = tl.arange(0, M)[:, None] * 32, tl.arange(0, 32)
    rhs = tl.load(b + side[:, None] * 32 + side)
    first = tl.dot(tl.load(a + rows + side), rhs)
    tl.store(c + rows + side, tl.dot(first.to(rhs.dtype), rhs))


def lhs_from_a_dot(launch, dtype, rows, warps):
    """It stays in registers for `wgmma`, and goes to tensor memory for `tcgen05`."""
    a, b = integers(rows, 32, dtype=dtype), integers(32, 32, dtype=dtype, seed=1)
    c = np.ones((rows, 32), np.float32)
    launch(multiply_twice, (1,), a, b, c, rows, num_warps=warps)
    assert_array_equal(c, product(product(a, b).astype(dtype), b))


def float8_in_runs(launch, off):
    """Sums that the tensor cores keep for 64 elements at a time, and fp32 from there."""
    run(launch, (E4M3, E4M3), (64, 32, 128), "CFC", off=off.split(), RUN=64)


def mma(launch, lhs, rhs):
    run(launch, (lhs, rhs), (32, 32, 64), "CCC", off=["wgmma"])


def matrix_moves(launch, m, n, row_bytes, orders):
    tile, types = (m, n, row_bytes), (np.float16, np.float16)
    run(launch, types, tile, orders, out=np.float16, num_warps=1)


def narrow_copies(launch, padding):
    run(launch, (np.float16, np.float16), (32, 16, 64), "CFC", padding=padding, num_warps=2)


def without(launch, optimisation, dtype):
    run(launch, (dtype, dtype), (64, 16, 32), "CFC", off=[optimisation])


CASES = {
    wgmma_after_cp_async: [(np.float16, "CCC"), (BF16, "FFC"), (np.float32, "CCC"), (E4M3, "CFC")],
    wgmma: [(*types, columns) for types in TYPES for columns in COLUMNS],
    wgmma_of_transposed_operands: [("CCC", 16), ("CCC", 256), ("FCC", 32), ("FFF", 64)],
    wgmma_of_a_computed_lhs: TYPES,
    lhs_from_a_dot: [(np.float16, 64, 4), (BF16, 128, 8)],
    float8_in_runs: [("",), ("wgmma",)],
    mma: TYPES,
    matrix_moves: [
        (*tile, orders)
        for tile in [(8, 8, 32), (16, 8, 32), (16, 16, 32), (32, 32, 64)]
        for orders in ["CFC", "FCF"]
    ],
    narrow_copies: [(1,), (2,), (4,), (8,)],
    without: [("tensor-cores", t) for t in (np.float16, np.int8, E4M3)] + [("float8", E5M2)],
}
