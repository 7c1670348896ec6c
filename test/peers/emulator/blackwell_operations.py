"""Kernels for which Triton uses instructions that only Blackwell has."""

import triton
import triton.language as tl


@triton.jit
def load_step(x, k, K, DEPTH: tl.constexpr, PER_BYTE: tl.constexpr):
    lines = tl.arange(0, 128)[:, None]
    return tl.load(x + (lines * K + k) // PER_BYTE + tl.arange(0, DEPTH // PER_BYTE)[None, :])


@triton.jit
def scaled_dot(
    a, a_scales, b, b_scales, c, K, LHS: tl.constexpr, RHS: tl.constexpr, GROUP: tl.constexpr
):
    """128 x K by K x 128, with both operands packed along K."""
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 128):
        lhs = load_step(a, k, K, 128, 2 if LHS == "e2m1" else 1)
        rhs = load_step(b, k, K, 128, 2 if RHS == "e2m1" else 1).T
        lhs_scales = load_step(a_scales, k, K, 128, GROUP)
        rhs_scales = load_step(b_scales, k, K, 128, GROUP)
        total = tl.dot_scaled(lhs, lhs_scales, LHS, rhs, rhs_scales, RHS, total)
    tl.store(c + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :], total)


@triton.jit
def move_rows(source, target, from_rows, to_rows, num_rows):
    i = tl.arange(0, 32)
    reader = tl.make_tensor_descriptor(source, [num_rows, 128], [128, 1], [1, 64])
    writer = tl.make_tensor_descriptor(target, [num_rows, 128], [128, 1], [1, 64])
    writer.scatter(reader.gather(tl.load(from_rows + i), 64), tl.load(to_rows + i), 0)


@triton.jit
def transposed_lhs(a, b, c, steps):
    """a is [steps * 64, 128] and b is [64, 64], in bytes. The lhs passes through registers."""
    left = tl.make_tensor_descriptor(a, [steps * 64, 128], [128, 1], [64, 128])
    i, j = tl.arange(0, 128)[:, None], tl.arange(0, 64)
    rhs = tl.load(b + j[:, None] + j[None, :] * 64)
    total = tl.zeros((128, 64), tl.float32)
    for step in range(steps):
        total += tl.dot(left.load([step * 64, 0]).T, rhs)
    tl.store(c + i * 64 + j[None, :], total)
