import triton
import triton.language as tl


@triton.jit
def moe(
    out, x, w, blocks, per_expert, N, K,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    """One GEMM of a mixture of experts, each of which has `per_expert` consecutive rows of x."""
    across = tl.cdiv(N, BLOCK_N)
    band, place = tl.program_id(0) // (GROUP_M * across), tl.program_id(0) % (GROUP_M * across)
    height = tl.minimum(blocks - band * GROUP_M, GROUP_M)
    block = band * GROUP_M + place % height
    cols = place // height * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    each = tl.cdiv(per_expert, BLOCK_M)
    expert = block // each
    seat = block % each * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    row = (expert * per_expert + seat).to(tl.int64)
    real = seat < per_expert

    depth = tl.arange(0, BLOCK_K)
    left = x + row * K + depth[None, :]
    right = w + (expert.to(tl.int64) * N + cols % N) * K + depth[:, None]
    acc = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for done in range(0, K, BLOCK_K):
        inputs = tl.load(left, mask=real & (depth[None, :] < K - done), other=0.0)
        acc = tl.dot(inputs, tl.load(right, mask=depth[:, None] < K - done, other=0.0), acc)
        left += BLOCK_K
        right += BLOCK_K
    tl.store(out + row * N + cols, acc.to(out.dtype.element_ty), mask=real & (cols < N))
