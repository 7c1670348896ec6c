import triton
import triton.language as tl


@triton.jit
def moe_gemm(
    out,
    x,
    weights,
    pairs,
    owners,
    n_blocks,
    n_pairs,
    N,
    K,
    TOP_K: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    """One GEMM of a mixture of experts: out[pair] = weights[its expert] @ x[pair // TOP_K].

    A pair is a token with one of its TOP_K experts. `pairs` lists them by expert, padded with
    n_pairs so that each block of BLOCK_M has one expert, which `owners` gives. n_blocks[0] blocks
    are in use. weights is [experts, N, K].
    Grid: (at least that many blocks times cdiv(N, BLOCK_N),).
    """
    # GROUP_M blocks go along the columns together, and so share their expert's weights.
    across = tl.cdiv(N, BLOCK_N)
    first = tl.program_id(0) // (GROUP_M * across) * GROUP_M
    place = tl.program_id(0) % (GROUP_M * across)
    height = tl.minimum(tl.num_programs(0) // across - first, GROUP_M)
    block = first + place % height
    if block >= tl.load(n_blocks):
        return

    pair = tl.load(pairs + block * BLOCK_M + tl.arange(0, BLOCK_M)).to(tl.int64)[:, None]
    expert = tl.load(owners + block).to(tl.int64)
    cols = place // height * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    depth = tl.arange(0, BLOCK_K)
    left = x + pair // TOP_K * K + depth[None, :]
    right = weights + (expert * N + cols) * K + depth[:, None]

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for done in range(0, K, BLOCK_K):
        inside = depth < K - done
        rows = tl.load(left, mask=(pair < n_pairs) & inside[None, :], other=0.0)
        acc = tl.dot(rows, tl.load(right, mask=inside[:, None] & (cols < N), other=0.0), acc)
        left += BLOCK_K
        right += BLOCK_K

    result = acc.to(out.dtype.element_ty)
    tl.store(out + pair * N + cols, result, mask=(pair < n_pairs) & (cols < N))
