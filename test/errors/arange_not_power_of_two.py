# signature: *fp32,100
# message: not 100 ... use 128 and mask
import triton
import triton.language as tl


@triton.jit
def kernel(out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)  # error
    tl.store(out + i, 1.0)
