"""Matrix products beyond the plain one, and attention's other forms. All arrays are contiguous."""

import triton
import triton.language as tl


@triton.jit
def multiply(a, b, rows, cols, first, last, M, N, K, BK: tl.constexpr):
    """Sums over the depths from `first` up to `last`."""
    depth = first + tl.arange(0, BK)
    a += rows * K + depth[None, :]
    b += depth[:, None] * N + cols
    acc = tl.zeros((rows.shape[0], cols.shape[1]), tl.float32)
    for _ in range(first, last, BK):
        lhs = tl.load(a, (rows < M) & (depth[None, :] < last), other=0)
        rhs = tl.load(b, (depth[:, None] < last) & (cols < N), other=0)
        acc = tl.dot(lhs, rhs, acc)
        a += BK
        b += BK * N
        depth += BK
    return acc


@triton.jit
def batched(c, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    batch = tl.program_id(2).to(tl.int64)
    acc = multiply(a + batch * M * K, b + batch * K * N, rows, cols, 0, K, M, N, K, BK)
    tl.store(c + batch * M * N + rows * N + cols, acc, (rows < M) & (cols < N))


@triton.jit
def split_k(c, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    share = tl.cdiv(K, BK * tl.num_programs(2)) * BK
    first = tl.program_id(2) * share
    acc = multiply(a, b, rows, cols, first, tl.minimum(first + share, K), M, N, K, BK)
    tl.atomic_add(c + rows * N + cols, acc.to(c.dtype.element_ty), (rows < M) & (cols < N))


@triton.jit
def persistent(c, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    across = tl.cdiv(N, BN)
    for tile in range(tl.program_id(0), tl.cdiv(M, BM) * across, tl.num_programs(0)):
        rows = tile // across * BM + tl.arange(0, BM)[:, None]
        cols = tile % across * BN + tl.arange(0, BN)[None, :]
        acc = multiply(a, b, rows, cols, 0, K, M, N, K, BK)
        tl.store(c + rows * N + cols, acc, (rows < M) & (cols < N))


@triton.jit
def block_pointers(c, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    lhs = tl.make_block_ptr(a, (M, K), (K, 1), (top, 0), (BM, BK), (1, 0))
    rhs = tl.make_block_ptr(b, (K, N), (N, 1), (0, left), (BK, BN), (1, 0))
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        acc += tl.dot(tl.load(lhs, boundary_check=(0, 1)), tl.load(rhs, boundary_check=(0, 1)))
        lhs = tl.advance(lhs, (0, BK))
        rhs = tl.advance(rhs, (BK, 0))
    result = tl.make_block_ptr(c, (M, N), (N, 1), (top, left), (BM, BN), (1, 0))
    tl.store(result, acc.to(c.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def int8_weights(c, a, b, scales, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """For sizes that the tiles divide. Each column of b has a scale."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    depth = tl.arange(0, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        lhs = tl.load(a + rows * K + k + depth[None, :])
        rhs = tl.load(b + (k + depth[:, None]) * N + cols)
        acc = tl.dot(lhs, rhs.to(lhs.dtype), acc)
    tl.store(c + rows * N + cols, acc * tl.load(scales + cols))


@triton.jit
def attend(
    acc, total, peak, queries, k, v, rows, first, last, BN: tl.constexpr, MASKED: tl.constexpr
):
    D: tl.constexpr = queries.shape[1]
    dims = tl.arange(0, D)
    for start in range(first, last, BN):
        cols = tl.multiple_of(start, BN) + tl.arange(0, BN)
        scores = tl.dot(queries, tl.load(k + cols[None, :] * D + dims[:, None])) * 0.18
        if MASKED:
            scores += tl.where(rows[:, None] >= cols[None, :], 0, -1e6)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        values = tl.load(v + cols[:, None] * D + dims[None, :])
        acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])
        peak = new_peak
    return acc, total, peak


@triton.jit
def two_part_attention(
    out, log_totals, q, k, v, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """Causal, for a length that the tiles divide. Only the blocks on the diagonal are masked."""
    top = tl.program_id(0) * BM
    rows = top + tl.arange(0, BM)
    at = rows[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + at)
    acc = tl.zeros((BM, D), tl.float32)
    total, peak = tl.zeros((BM,), tl.float32), tl.full((BM,), float("-inf"), tl.float32)
    acc, total, peak = attend(acc, total, peak, queries, k, v, rows, 0, top, BN, False)
    acc, total, peak = attend(acc, total, peak, queries, k, v, rows, top, top + BM, BN, True)
    tl.store(log_totals + rows, peak + tl.log2(total))
    tl.store(out + at, acc / total[:, None])


@triton.jit
def attention_backward(
    dk, dv, dy, q, k, v, log_totals, deltas, n, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    """The gradients of a block of keys and values."""
    dims = tl.arange(0, D)
    at = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + dims[None, :]
    keys, values = tl.load(k + at), tl.load(v + at)
    key_sums, value_sums = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for top in range(0, n, BM):
        rows = top + tl.arange(0, BM)
        queries = tl.load(q + rows[None, :] * D + dims[:, None])
        upstream = tl.load(dy + rows[:, None] * D + dims[None, :])
        weights = tl.exp2(tl.dot(keys, queries) * 0.18 - tl.load(log_totals + rows)[None, :])
        value_sums += tl.dot(weights.to(keys.dtype), upstream)
        slopes = weights * (tl.dot(values, tl.trans(upstream)) - tl.load(deltas + rows)[None, :])
        key_sums += tl.dot(slopes.to(keys.dtype), tl.trans(queries))
    tl.store(dk + at, key_sums)
    tl.store(dv + at, value_sums)
