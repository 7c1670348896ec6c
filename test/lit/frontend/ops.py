# RUN: ridge compile %s --signature '*fp32:16,*u1,*u32,i32:1,i32:16' --target cpu --emit mlir \
# RUN:   | FileCheck %s
import triton
import triton.language as tl
from triton.language.extra import libdevice


# An argument of 1 is no parameter, and booleans are bytes in memory.
# CHECK: @ops(%p: !ridge.ptr<f32> {ridge.divisibility = 16 : i32}, %flags: !ridge.ptr<i8>,
# CHECK-SAME: %offsets: !ridge.ptr<i32>, %n: i32 {ridge.divisibility = 16 : i32})
@triton.jit
def ops(p, flags, offsets, stride, n):
    # CHECK: ridge.assume %n {divisibility = array<i64: 32>}
    tl.multiple_of(n, 96)
    # CHECK: ridge.assume %{{.*}} {contiguity = array<i64: 16>}
    i = tl.max_contiguous((n + tl.arange(0, 16)) * stride.to(tl.int32), 64)
    # CHECK: arith.extui %{{.*}} : tensor<16xi32> to tensor<16xi64>
    x = tl.load(p + tl.load(offsets + i), mask=tl.load(flags + i))

    # CHECK: math.exp %x fastmath<afn> :
    # CHECK: math.exp %x :
    # CHECK: arith.divf %{{[0-9]+}}, %{{[0-9]+}} fastmath<afn> :
    # CHECK: math.sqrt %x :
    # CHECK: arith.divf %{{[0-9]+}}, %{{[0-9]+}} :
    y = tl.div_rn(tl.exp(x) / libdevice.exp(x), tl.sqrt_rn(x))

    # CHECK: ridge.dot {{.*}} tf32 :
    # CHECK: ridge.dot {{.*}} ieee :
    square = tl.dot(y[:, None], y[None, :])
    square = tl.dot(square, square, input_precision="tf32x3")

    # CHECK: ridge.reduce
    # CHECK-NEXT: ^bb0
    # CHECK-NEXT: arith.maxnumf
    # CHECK-NEXT: ridge.yield
    # CHECK: ridge.atomic_rmw maxs relaxed gpu
    # CHECK: ridge.atomic_rmw minu relaxed gpu
    tl.atomic_max(p + i, tl.max(square, 1), sem="relaxed")

    # CHECK: ridge.print "n: %lld" %
    # CHECK: ridge.assert %{{.*}}, "too long"
    tl.device_print("n", n)
    assert n < 100, "too long"
