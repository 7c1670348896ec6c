# signature: *i32,i32
# message: 'k' counts the loop on line 9 ... copy it
import triton
import triton.language as tl


@triton.jit
def kernel(out, n):
    for k in range(n):
        tl.store(out + k, 0)
    tl.store(out, k)  # error
