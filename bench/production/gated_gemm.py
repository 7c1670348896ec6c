"""The first half of a gated MLP, with the RMS norm of its input found on the way."""

import triton
import triton.language as tl


@triton.jit
def gated_gemm(
    x,
    gate,
    up,
    out,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FLATTEN: tl.constexpr,
):
    """The weights are [N, K]."""
    inputs = tl.make_tensor_descriptor(x, [M, K], [K, 1], [BM, BK])
    gates = tl.make_tensor_descriptor(gate, [N, K], [K, 1], [BN, BK])
    ups = tl.make_tensor_descriptor(up, [N, K], [K, 1], [BN, BK])
    results = tl.make_tensor_descriptor(out, [M, N], [N, 1], [BM, BN])
    across = tl.cdiv(N, BN)
    for tile in tl.range(
        tl.program_id(0), tl.cdiv(M, BM) * across, tl.num_programs(0), flatten=FLATTEN
    ):
        m, n = tile // across * BM, tile % across * BN
        g, u = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BN), tl.float32)
        squares = tl.zeros((BM, BK), tl.float32)
        for k in range(0, K, BK):
            rows = inputs.load([m, k])
            g = tl.dot(rows, gates.load([n, k]).T, g)
            wide = rows.to(tl.float32)
            squares += wide * wide
            u = tl.dot(rows, ups.load([n, k]).T, u)
        factor = tl.rsqrt(tl.sum(squares, 1) / K + 1e-6)[:, None]
        g *= factor
        results.store([m, n], (g * tl.sigmoid(g) * u * factor).to(out.dtype.element_ty))
