# signature: *fp32,i32
# message: annotate the parameter 'block' with tl.constexpr
import triton
import triton.language as tl


@triton.jit
def kernel(out, block):
    i = tl.arange(0, block)  # error
    tl.store(out + i, 1.0)
