# signature: *fp32,32
# message: 'ofsets' ... did you mean 'offsets'?
import triton
import triton.language as tl


@triton.jit
def kernel(out, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(out + ofsets, 1.0)  # error
