import triton
import triton.language as tl


@triton.jit
def split_k(
    c,
    a,
    b,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SPLIT: tl.constexpr,
):
    """Adds a[M, K] @ b[K, N] to c. SPLIT programs take turns along K for each tile."""
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(tl.program_id(2) * BLOCK_K, K, SPLIT * BLOCK_K):
        depth = k + tl.arange(0, BLOCK_K)
        lhs = tl.load(a + rows * K + depth, mask=(rows < M) & (depth < K), other=0.0)
        depth = depth[:, None]
        rhs = tl.load(b + depth * N + cols, mask=(depth < K) & (cols < N), other=0.0)
        acc = tl.dot(lhs, rhs, acc)
    tl.atomic_add(c + rows * N + cols, acc, mask=(rows < M) & (cols < N))
