# signature: *fp32,*fp32,i32,16,32
# message: mask ... [16] ... [16, 32] ... [:, None]
import triton
import triton.language as tl


@triton.jit
def kernel(x, out, n, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    at = r[:, None] * C + tl.arange(0, C)[None, :]
    v = tl.load(x + at, mask=r < n, other=0.0)  # error
    tl.store(out + at, v)
