# RUN: ridge compile %s --signature '*i32,*u8,*i64' --target cpu --emit mlir |\
# RUN:   ridge-opt --ridge-cpu-raise-histograms | FileCheck %s

import triton
import triton.language as tl


# Both of the library's forms, for few comparisons and for many.
# CHECK: rcpu.histogram %{{.*}} : tensor<64xi32> to tensor<16xi32>
# CHECK: rcpu.histogram %{{.*}} : tensor<4096xi32> to tensor<256xi32>
# CHECK: rcpu.histogram %{{.*}} : tensor<64xi64> to tensor<16xi32>
# CHECK: rcpu.histogram %{{.*}} : tensor<4096xi64> to tensor<256xi32>
@triton.jit
def count(out, narrow, wide):
    for x in narrow, wide:
        tl.store(out + tl.arange(0, 16), tl.histogram(tl.load(x + tl.arange(0, 64)), 16))
        tl.store(out + tl.arange(0, 256), tl.histogram(tl.load(x + tl.arange(0, 4096)), 256))
