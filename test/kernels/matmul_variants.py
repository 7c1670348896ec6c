"""Matrix products written in different ways, all of which should reach the same fast code.

Each takes contiguous a[M, K], b[K, N] (b[N, K] where it is transposed) and c[M, N], and a table of
M integers. Grid: (cdiv(M, BM), cdiv(N, BN)).
"""

import triton
import triton.language as tl


@triton.jit
def place(BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    return rows[:, None], cols[None, :], tl.arange(0, BK)


@triton.jit
def start(c, BM: tl.constexpr, BN: tl.constexpr):
    return tl.zeros((BM, BN), tl.int32 if c.dtype.element_ty == tl.int32 else tl.float32)


@triton.jit
def finish(c, acc, rows, cols, M, N):
    tl.store(c + rows * N + cols, acc.to(c.dtype.element_ty), mask=(rows < M) & (cols < N))


@triton.jit
def reordered(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols, depth = place(BM, BN, BK)
    b += depth[:, None] * N + cols
    a += rows * K + depth[None, :]
    acc = start(c, BM, BN)
    for k in range(tl.cdiv(K, BK)):
        rhs = tl.load(b, mask=(depth[:, None] < K - k * BK) & (cols < N))
        b += BK * N
        lhs = tl.load(a, mask=(depth[None, :] < K - k * BK) & (rows < M))
        a += BK
        acc += tl.dot(lhs, rhs)
    finish(c, acc, rows, cols, M, N)


@triton.jit
def transposed_b(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols, depth = place(BM, BN, BK)
    acc = start(c, BM, BN)
    for k in range(0, K, BK):
        at = k + depth[None, :]
        lhs = tl.load(a + rows * K + at, mask=(rows < M) & (at < K))
        rhs = tl.load(b + tl.trans(cols) * K + at, mask=(tl.trans(cols) < N) & (at < K))
        acc = tl.dot(lhs, tl.trans(rhs), acc, out_dtype=acc.dtype)
    finish(c, acc, rows, cols, M, N)


@triton.jit
def accumulate(a_rows, b_cols, acc, depth, N, K, BK: tl.constexpr):
    a_tile = a_rows + depth[None, :]
    b_tile = b_cols + depth[:, None] * N
    for k in range(0, K, BK):
        lhs = tl.load(a_tile, mask=depth[None, :] < K - k, other=0)
        rhs = tl.load(b_tile, mask=depth[:, None] < K - k, other=0)
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
        a_tile += BK
        b_tile += BK * N
    return acc


@triton.jit
def wrapped_rows(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols, depth = place(BM, BN, BK)
    acc = accumulate(a + rows % M * K, b + cols % N, start(c, BM, BN), depth, N, K, BK)
    finish(c, acc, rows, cols, M, N)


@triton.jit
def gathered_rows(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows, cols, depth = place(BM, BN, BK)
    picked = tl.load(table + rows, mask=rows < M, other=0)
    acc = accumulate(a + picked * K, b + cols % N, start(c, BM, BN), depth, N, K, BK)
    finish(c, acc, rows, cols, M, N)


@triton.jit
def fused_epilogue(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = max(a @ b + table[:, None], 0) + c."""
    rows, cols, depth = place(BM, BN, BK)
    acc = accumulate(a + rows % M * K, b + cols % N, start(c, BM, BN), depth, N, K, BK)
    acc = tl.maximum(acc + tl.load(table + rows, mask=rows < M), 0)
    acc += tl.load(c + rows * N + cols, mask=(rows < M) & (cols < N))
    finish(c, acc, rows, cols, M, N)


@triton.jit
def two_dots(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = a @ b - 2 * a @ b[::-1], with one load of a for both."""
    rows, cols, depth = place(BM, BN, BK)
    first, second = start(c, BM, BN), start(c, BM, BN)
    for k in range(0, K, BK):
        down = k + depth[:, None]
        inside = (down < K) & (cols < N)
        lhs = tl.load(a + rows * K + k + depth[None, :], (rows < M) & (k + depth[None, :] < K))
        first = tl.dot(lhs, tl.load(b + down * N + cols, inside), first, out_dtype=first.dtype)
        flipped = tl.load(b + (K - 1 - down) * N + cols, inside)
        second = tl.dot(lhs, flipped, second, out_dtype=second.dtype)
    finish(c, first - 2 * second, rows, cols, M, N)


@triton.jit
def dequantised(a, b, c, table, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = a @ (2 * b - 1): one operand is computed in the loop."""
    rows, cols, depth = place(BM, BN, BK)
    acc = start(c, BM, BN)
    for k in range(0, K, BK):
        down = k + depth[:, None]
        lhs = tl.load(a + rows * K + k + depth[None, :], (rows < M) & (k + depth[None, :] < K))
        rhs = tl.load(b + down * N + cols, (down < K) & (cols < N))
        acc = tl.dot(lhs, 2 * rhs - 1, acc, out_dtype=acc.dtype)
    finish(c, acc, rows, cols, M, N)
