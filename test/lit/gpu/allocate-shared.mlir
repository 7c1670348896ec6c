// RUN: ridge-opt %s --rgpu-allocate-shared --split-input-file | FileCheck %s

// A buffer that a loop uses lives to the loop's end; afterwards its memory is used again.
// CHECK: rgpu.shared_bytes = 2560
// CHECK: rgpu.alloc 2 x 1024 align 128 at 0
// CHECK: rgpu.alloc 1 x 512 align 128 at 2048
// CHECK: rgpu.alloc 1 x 256 align 128 at 0
func.func @lifetimes(%n: i32) {
  %ring = rgpu.alloc 2 x 1024 align 128
  scf.for %i = %n to %n step %n : i32 {
    rgpu.wait 0 for %ring
    %inner = rgpu.alloc 1 x 512 align 128
    rgpu.wait 0 for %inner
  }
  %later = rgpu.alloc 1 x 256 align 128
  rgpu.wait 0 for %later
  return
}

// -----

// A large conversion goes in pieces, and one among the lanes of a warp needs no memory.
#fours = #rgpu.layout<lanes = [4, 8, 16, 32, 64], warps = [128, 256]>
#ones = #rgpu.layout<lanes = [1, 2, 4, 8, 16], warps = [32, 64]>
#swapped = #rgpu.layout<lanes = [2, 1, 4, 8, 16], warps = [32, 64]>
// CHECK: rgpu.shared_bytes = 8192
// CHECK: rgpu.convert {{.*}}scratch<offset = 0, bytes = 8192>
// CHECK: rgpu.convert
// CHECK-NOT: scratch
func.func @pieces() {
  %x = ridge.arange : tensor<16384xi32, #fours>
  %y = rgpu.convert %x : tensor<16384xi32, #fours> to tensor<16384xi32, #ones>
  %z = rgpu.convert %y : tensor<16384xi32, #ones> to tensor<16384xi32, #swapped>
  return
}
