"""A GEMM whose rows are gathered and scattered through descriptors, as an expert's tokens are."""

import triton
import triton.language as tl


@triton.jit
def routed_gemm(a, b, c, tokens, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c[tokens] = a[tokens] @ b.T, for a multiple of BM tokens."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [1, BK])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [1, BN])
    rows, n = tl.load(tokens + tl.program_id(0) * BM + tl.arange(0, BM)), tl.program_id(1) * BN
    acc = tl.zeros([BM, BN], tl.float32)
    for k in range(0, K, BK):
        acc = tl.dot(left.gather(rows, k), right.load([n, k]).T, acc)
    result.scatter(acc.to(c.dtype.element_ty), rows, n)
