# signature: *fp32,*fp32,i32,32
# message: 'acc' ... fp32 scalar ... fp32[32]
import triton
import triton.language as tl


@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    acc = 0.0
    for start in range(0, n, BLOCK):
        acc += tl.load(x + start + i)  # error
    tl.store(out, tl.sum(acc))
