"""A 3 x 3 convolution with padding, as a GEMM whose rows are pixels."""

import triton
import triton.language as tl


@triton.jit
def convolution(x, w, y, pixels, H, W, C, F, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """x is [image, H, W, C] and w is [F, 3, 3, C]. C and F are multiples of their blocks."""
    p, f = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    row, column, steps = p // W % H, p % W, C // BK
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(9 * steps):
        tap, c = step // steps, step % steps * BK + tl.arange(0, BK)
        down, right = tap // 3 - 1, tap % 3 - 1
        inside = (
            (p < pixels)
            & (row + down >= 0)
            & (row + down < H)
            & (column + right >= 0)
            & (column + right < W)
        )
        patch = tl.load(
            x + (p + down * W + right)[:, None] * C + c[None, :], mask=inside[:, None], other=0.0
        )
        acc = tl.dot(patch, tl.load(w + (f[None, :] * 9 + tap) * C + c[:, None]), acc)
    tl.store(y + p[:, None] * F + f[None, :], tl.maximum(acc, 0.0), mask=p[:, None] < pixels)
