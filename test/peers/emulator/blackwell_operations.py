"""Kernels for which Triton uses instructions that only Blackwell has."""

import triton
import triton.language as tl


@triton.jit
def scaled_dot(
    a, a_scales, b, b_scales, c, K, FORMAT: tl.constexpr, GROUP: tl.constexpr, DEPTH: tl.constexpr
):
    """128 x K by K x 128, with both operands packed along K."""
    PER_BYTE: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    side = tl.arange(0, 128)[:, None]
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, DEPTH):
        at = (side * K + k) // PER_BYTE + tl.arange(0, DEPTH // PER_BYTE)[None, :]
        groups = (side * K + k) // GROUP + tl.arange(0, DEPTH // GROUP)[None, :]
        lhs, rhs = tl.load(a + at), tl.load(b + at).T
        lhs_scales, rhs_scales = tl.load(a_scales + groups), tl.load(b_scales + groups)
        total = tl.dot_scaled(lhs, lhs_scales, FORMAT, rhs, rhs_scales, FORMAT, total)
    tl.store(c + side * 128 + tl.arange(0, 128)[None, :], total)


@triton.jit
def move_rows(source, target, from_rows, to_rows, num_rows):
    i = tl.arange(0, 32)
    reader = tl.make_tensor_descriptor(source, [num_rows, 128], [128, 1], [1, 64])
    writer = tl.make_tensor_descriptor(target, [num_rows, 128], [128, 1], [1, 64])
    writer.scatter(reader.gather(tl.load(from_rows + i), 64), tl.load(to_rows + i), 0)
