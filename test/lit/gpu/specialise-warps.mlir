// DEFINE: %{passes} = --rgpu-configure='capability=90 num-warps=8' \
// DEFINE:   --rgpu-choose-specialisation=every-loop --rgpu-assign-layouts --rgpu-stage-dots \
// DEFINE:   --rgpu-specialise-warps
// RUN: ridge-opt %S/Inputs/matmul.mlir %{passes} \
// RUN:   | ridge-opt --rgpu-allocate-shared --rgpu-allocate-registers --rgpu-insert-barriers \
// RUN:   | FileCheck %s
// RUN: ridge-opt %s --split-input-file --verify-diagnostics

// CHECK: rgpu.mbarrier_init %[[FULL:[0-9]+]]{{$}}
// CHECK: rgpu.mbarrier_init %[[EMPTY:[0-9]+]] {arrivals = 8 : i32}
// CHECK-NEXT: ridge.barrier
// CHECK-NEXT: rgpu.role warps 1 from 8 registers
// CHECK: %[[FREE:[0-9]+]] = rgpu.ring_wait %[[EMPTY]] starts_open
// CHECK: rgpu.tma_load {{.*}} on %[[FULL]][%[[FREE]]]
// CHECK: } else {
// CHECK-COUNT-2: rgpu.fallback_load
// CHECK-NEXT: rgpu.fallback_arrive %[[FULL]]
// CHECK: rgpu.role warps 8 from 0 registers
// CHECK: scf.for
// CHECK-NOT: ridge.barrier
// CHECK: rgpu.ring_wait %[[FULL]]
// CHECK-NOT: ridge.barrier
// CHECK: rgpu.dot_wait 1
// CHECK: rgpu.mbarrier_arrive %[[EMPTY]]
// CHECK: scf.yield
// CHECK: rgpu.dot_wait 0
// CHECK: rgpu.mbarrier_arrive %[[EMPTY]]

func.func @code_after_a_role() {
  // expected-error @+1 {{can only be followed by another role}}
  rgpu.role warps 4 from 0 {}
  ridge.barrier
  return
}

// -----

func.func @roles_that_overlap() {
  // expected-error @+1 {{must start at the warp group after the next role's}}
  rgpu.role warps 1 from 4 {}
  rgpu.role warps 8 from 0 {}
  return
}

// -----

func.func @odd_registers() {
  // expected-error @+1 {{needs a multiple of 8 registers}}
  rgpu.role warps 4 from 0 registers 100 {}
  return
}
