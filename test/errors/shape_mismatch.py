# signature: *fp32,*fp32,16,32
# message: [16] and [32]
import triton
import triton.language as tl


@triton.jit
def kernel(x, out, R: tl.constexpr, C: tl.constexpr):
    rows = tl.load(x + tl.arange(0, R))
    cols = tl.load(x + tl.arange(0, C))
    both = rows + cols  # error
    tl.store(out, tl.sum(both))
