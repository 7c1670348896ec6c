# signature: *fp32,*i32,i32
# message: 'break' is not supported ... while loop
import triton
import triton.language as tl


@triton.jit
def kernel(x, out, n):
    for k in range(n):
        if tl.load(x + k) < 0:
            tl.store(out, k)
            break  # error
