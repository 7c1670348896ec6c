"""mxfp4 or nvfp4 times the same, with the scales shuffled into the tensor cores' own order."""

import triton
import triton.language as tl


@triton.jit
def load_scales(scales, tile, step, steps, LINES: tl.constexpr, GROUPS: tl.constexpr):
    """Each 512 bytes hold four scales for each of 128 lines, as [32, 4, 4]."""
    bands = tile * (LINES // 128) + tl.arange(0, LINES // 128)
    start = (bands * steps + step) * (128 * GROUPS)
    flat = tl.load(scales + start[:, None] + tl.arange(0, 128 * GROUPS)[None, :])
    blocks = flat.reshape(LINES // 128, GROUPS // 4, 32, 4, 4)
    return blocks.permute(0, 3, 2, 1, 4).reshape(LINES, GROUPS)


@triton.jit
def fp4_gemm(
    a,
    a_scales,
    b,
    b_scales,
    c,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """a is [M, K] bytes and b is [N, K], but BK counts elements. All sizes are whole blocks."""
    GROUPS: tl.constexpr = BK // (16 if a_scales.dtype.element_ty.is_floating() else 32)
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK // 2])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK // 2])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    row, column, steps = tl.program_id(0), tl.program_id(1), K // (BK // 2)
    acc = tl.zeros([BM, BN], tl.float32)
    for step in range(steps):
        x = left.load([row * BM, step * (BK // 2)])
        y = right.load([column * BN, step * (BK // 2)])
        x_scales = load_scales(a_scales, row, step, steps, BM, GROUPS)
        y_scales = load_scales(b_scales, column, step, steps, BN, GROUPS)
        acc = tl.dot_scaled(x, x_scales, "e2m1", y.T, y_scales, "e2m1", acc)
    result.store([row * BM, column * BN], acc.to(c.dtype.element_ty))
