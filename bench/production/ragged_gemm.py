"""A persistent grouped GEMM that makes descriptors for each group, from a size that it loads."""

import triton
import triton.language as tl


@triton.jit
def ragged_gemm(a, b, c, sizes, groups, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """The groups' rows follow each other in a and in c. b is [groups, N, K]."""
    across = tl.cdiv(N, BN)
    tile, first = tl.program_id(0), 0
    for group in range(groups):
        rows = tl.load(sizes + group)
        left = tl.make_tensor_descriptor(a + first * K, [rows, K], [K, 1], [BM, BK])
        right = tl.make_tensor_descriptor(b + group * N * K, [N, K], [K, 1], [BN, BK])
        result = tl.make_tensor_descriptor(c + first * N, [rows, N], [N, 1], [BM, BN])
        tiles = tl.cdiv(rows, BM) * across
        while tile < tiles:
            m, n = tile // across * BM, tile % across * BN
            acc = tl.zeros((BM, BN), tl.float32)
            for k in range(0, K, BK):
                acc = tl.dot(left.load([m, k]), right.load([n, k]).T, acc)
            result.store([m, n], acc.to(c.dtype.element_ty))
            tile += tl.num_programs(0)
        tile -= tiles
        first += rows
