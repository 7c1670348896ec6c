"""A persistent GEMM with a bias, which stores each tile in halves to leave room for a stage."""

import triton
import triton.language as tl


@triton.jit
def biased_gemm(a, b, bias, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """b is [N, K]."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN // 2])
    across = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * across
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        m, n = tile // across * BM, tile % across * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            acc = tl.dot(left.load([m, k]), right.load([n, k]).T, acc)
        columns = n + tl.arange(0, BN)
        acc += tl.load(bias + columns, mask=columns < N)[None, :]
        low, high = tl.split(acc.to(c.dtype.element_ty).reshape(BM, 2, BN // 2).permute(0, 2, 1))
        result.store([m, n], low)
        result.store([m, n + BN // 2], high)
