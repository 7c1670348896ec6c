"""A persistent GEMM for each group of rows, whose sizes only the device knows."""

import triton
import triton.language as tl


@triton.jit
def grouped_gemm(
    a,
    b,
    c,
    ends,
    groups,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPECIALISE: tl.constexpr,
):
    """a is [M, K] and b is [groups, N, K]. Group g ends at row ends[g], and may be empty."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [groups * N, K], [K, 1], [BN, BK])
    across = tl.cdiv(N, BN)
    tile, first = tl.program_id(0), 0
    for group in range(groups):
        end = tl.load(ends + group)
        tiles = tl.cdiv(end - first, BM) * across
        while tile < tiles:
            m, n = first + tile // across * BM, tile % across * BN
            acc = tl.zeros((BM, BN), tl.float32)
            for k in tl.range(0, K, BK, warp_specialize=SPECIALISE):
                acc = tl.dot(left.load([m, k]), right.load([group * N + n, k]).T, acc)
            rows, columns = m + tl.arange(0, BM)[:, None], n + tl.arange(0, BN)[None, :]
            tl.store(c + rows * N + columns, acc, mask=(rows < end) & (columns < N))
            tile += tl.num_programs(0)
        tile -= tiles
        first = end
