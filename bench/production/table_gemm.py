"""Many GEMMs in one persistent launch. Tables on the device say where and how large each is."""

import triton
import triton.language as tl


@triton.jit
def describe(table, rows, columns, pitch, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    start = tl.load(table).to(tl.pointer_type(tl.float16))
    return tl.make_tensor_descriptor(start, [rows, columns], [tl.load(pitch), 1], [ROWS, COLUMNS])


@triton.jit
def table_gemm(
    a,
    b,
    c,
    sizes,
    count,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPECIALISE: tl.constexpr,
):
    """Each row of `sizes` has M, N, K and the pitches of A [M, K], B [N, K] and C."""
    first = tl.program_id(0)
    for number in range(count):
        row = sizes + 6 * number
        M, N, K = tl.load(row), tl.load(row + 1), tl.load(row + 2)
        left = describe(a + number, M, K, row + 3, BM, BK)
        right = describe(b + number, N, K, row + 4, BN, BK)
        result = describe(c + number, M, N, row + 5, BM, BN)
        across = tl.cdiv(N, BN)
        tiles = tl.cdiv(M, BM) * across
        for tile in range(first, tiles, tl.num_programs(0)):
            m, n = tile // across * BM, tile % across * BN
            acc = tl.zeros((BM, BN), tl.float32)
            for k in tl.range(0, K, BK, warp_specialize=SPECIALISE):
                acc = tl.dot(left.load([m, k]), right.load([n, k]).T, acc)
            result.store([m, n], acc.to(tl.float16))
        first = (first + tl.num_programs(0) - tiles % tl.num_programs(0)) % tl.num_programs(0)
