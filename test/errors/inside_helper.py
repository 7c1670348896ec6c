# signature: *fp16,32
# message: needs fp32 or fp64, not fp16 ... note: 'activate' is called from here ... tl.store(
import triton
import triton.language as tl


@triton.jit
def activate(x):
    return tl.sigmoid(x)  # error


@triton.jit
def kernel(x, BLOCK: tl.constexpr):
    pointers = x + tl.arange(0, BLOCK)
    tl.store(pointers, activate(tl.load(pointers)))
