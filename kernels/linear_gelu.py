import triton
import triton.language as tl


@triton.jit
def linear_gelu(
    out,
    x,
    weight,
    bias,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """out[M, N] = gelu(x[M, K] @ weight[K, N] + bias[N]): matmul and bias_gelu in one launch.

    All are row-major. Tiles that overhang the edge wrap around, so only the store masks them.
    Grid: (cdiv(M, BLOCK_M), cdiv(N, BLOCK_N)).
    """
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    depth = tl.arange(0, BLOCK_K)
    x_tile = x + (rows % M)[:, None] * K + depth[None, :]
    weight_tile = weight + depth[:, None] * N + (cols % N)[None, :]

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        lhs = tl.load(x_tile, mask=depth[None, :] < K - k, other=0.0)
        rhs = tl.load(weight_tile, mask=depth[:, None] < K - k, other=0.0)
        acc += tl.dot(lhs, rhs)
        x_tile += BLOCK_K
        weight_tile += BLOCK_K * N

    acc += tl.load(bias + cols, mask=cols < N)[None, :]
    acc = 0.5 * acc * (1 + tl.erf(acc * 0.7071067811865476))
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(out + rows[:, None] * N + cols[None, :], acc, mask=inside)
