# signature: *fp16,*fp16,*fp32,16,32
# message: [16, 32] by [16, 32] ... tl.trans
import triton
import triton.language as tl


@triton.jit
def kernel(a, b, c, M: tl.constexpr, K: tl.constexpr):
    m = tl.arange(0, M)
    at = m[:, None] * K + tl.arange(0, K)[None, :]
    d = tl.dot(tl.load(a + at), tl.load(b + at))  # error
    tl.store(c + m[:, None] * M + m[None, :], d)
