# DEFINE: %{compile} = ridge compile %s --signature '*fp32,i32' --target cpu --emit mlir
# RUN: %{compile} --kernel-name persistent | FileCheck %s --check-prefix=PERSISTENT
# RUN: %{compile} --kernel-name guarded | FileCheck %s --check-prefix=GUARDED
# RUN: %{compile} --kernel-name counts_down | FileCheck %s --check-prefix=DOWN
import triton
import triton.language as tl


# A step that is plainly positive needs no test of its sign.
# PERSISTENT-NOT: arith.select
# PERSISTENT: scf.for %row = %{{.*}} to %n step
# PERSISTENT: } {ridge.num_stages = 3 : i32}
@triton.jit
def persistent(out, n):
    for row in tl.range(tl.program_id(0), n, 2 * tl.num_programs(0), num_stages=3):
        tl.store(out + row, 0.0)


# What follows an early return is the other arm of its `if`, with no flag.
# GUARDED: scf.if %{{.*}} {
# GUARDED-NOT: scf.if
# GUARDED: ridge.store
# GUARDED-NOT: scf.if
@triton.jit
def guarded(out, n):
    if tl.program_id(0) >= n:
        return
    tl.store(out, 1.0)


# The loop counts up, and carries only what changes.
# DOWN: scf.for %k = %c0_i32 to %n step %c2_i32 iter_args(%{{[^,]*}}) -> (f32)
# DOWN-NEXT: arith.subi %n, %k
@triton.jit
def counts_down(out, n):
    total, scale = 0.0, tl.load(out)
    for k in range(n, 0, -2):
        if out.dtype.element_ty == tl.float16:
            scale = scale * 2
        total += k * scale if k > 3 else scale
    while total > 1:
        total /= 2
    tl.store(out, total)
