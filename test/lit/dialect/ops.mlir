// Every op prints as it was written, also after a trip through the generic form.
// RUN: ridge-opt %s --mlir-print-op-generic | ridge-opt | FileCheck %s

// CHECK-LABEL: @shapes
func.func @shapes(%x: f32, %indices: tensor<16x8xi32>) {
  // CHECK: ridge.program_id 0
  %id = ridge.program_id 0
  // CHECK: ridge.num_programs 2
  %size = ridge.num_programs 2
  // CHECK: ridge.assume %{{.*}} {divisibility = array<i64: 64>} : i32
  %aligned = ridge.assume %id {divisibility = array<i64: 64>} : i32
  // CHECK: ridge.arange : tensor<128xi32>
  %i = ridge.arange : tensor<128xi32>
  // CHECK: ridge.splat %arg0 : tensor<16xf32>
  %tile = ridge.splat %x : tensor<16xf32>
  // CHECK: ridge.reshape %{{.*}} : tensor<16xf32> to tensor<16x1xf32>
  %column = ridge.reshape %tile : tensor<16xf32> to tensor<16x1xf32>
  // CHECK: ridge.broadcast %{{.*}} : tensor<16x1xf32> to tensor<16x64xf32>
  %wide = ridge.broadcast %column : tensor<16x1xf32> to tensor<16x64xf32>
  // CHECK: ridge.permute %{{.*}} [1, 0] : tensor<16x64xf32> to tensor<64x16xf32>
  %t = ridge.permute %wide [1, 0] : tensor<16x64xf32> to tensor<64x16xf32>
  // CHECK: ridge.join %{{.*}} : tensor<16xf32> to tensor<16x2xf32>
  %pairs = ridge.join %tile, %tile : tensor<16xf32> to tensor<16x2xf32>
  // CHECK: ridge.split %{{.*}} : tensor<16x2xf32> to tensor<16xf32>
  %a, %b = ridge.split %pairs : tensor<16x2xf32> to tensor<16xf32>
  // CHECK: ridge.gather %{{.*}}[%arg1] axis 1 : tensor<16x64xf32>, tensor<16x8xi32> to tensor<16x8xf32>
  %picked = ridge.gather %wide[%indices] axis 1 : tensor<16x64xf32>, tensor<16x8xi32> to tensor<16x8xf32>
  return
}

// CHECK-LABEL: @memory
func.func @memory(%p: tensor<64x!ridge.ptr<f32>>, %i: tensor<64xi32>, %mask: tensor<64xi1>,
                  %x: tensor<64xf32>, %base: !ridge.ptr<f32>, %stride: i64, %n: i32) {
  // CHECK: ridge.addptr %arg0, %arg1 : tensor<64x!ridge.ptr<f32>>, tensor<64xi32>
  %next = ridge.addptr %p, %i : tensor<64x!ridge.ptr<f32>>, tensor<64xi32>
  // CHECK: ridge.ptr_cast %arg4 : !ridge.ptr<f32> to !ridge.ptr<i32>
  %lock = ridge.ptr_cast %base : !ridge.ptr<f32> to !ridge.ptr<i32>
  // CHECK: ridge.view %arg4 strides[%arg5] from[%arg6] to[%arg6] offsets %arg1 : tensor<64xi32> : !ridge.view<tensor<64xf32>>
  %view = ridge.view %base strides [%stride] from [%n] to [%n] offsets %i : tensor<64xi32> : !ridge.view<tensor<64xf32>>
  // CHECK: ridge.load %arg0 if %arg2 else %arg3 : tensor<64x!ridge.ptr<f32>>
  %0 = ridge.load %p if %mask else %x : tensor<64x!ridge.ptr<f32>>
  // CHECK: ridge.load %{{.*}} else %arg3 : !ridge.view<tensor<64xf32>>
  %1 = ridge.load %view else %x : !ridge.view<tensor<64xf32>>
  // CHECK: ridge.load volatile %arg4 : !ridge.ptr<f32>
  %2 = ridge.load volatile %base : !ridge.ptr<f32>
  // CHECK: ridge.store %arg0, %arg3 if %arg2 : tensor<64x!ridge.ptr<f32>>
  ridge.store %p, %x if %mask : tensor<64x!ridge.ptr<f32>>
  // CHECK: ridge.atomic_rmw add acq_rel gpu %arg0, %arg3 if %arg2 : tensor<64x!ridge.ptr<f32>>
  %3 = ridge.atomic_rmw add acq_rel gpu %p, %x if %mask : tensor<64x!ridge.ptr<f32>>
  // CHECK: ridge.atomic_cas acquire sys %{{.*}}, %arg6, %arg6 : !ridge.ptr<i32>
  %4 = ridge.atomic_cas acquire sys %lock, %n, %n : !ridge.ptr<i32>
  // CHECK: ridge.barrier
  ridge.barrier
  // CHECK: ridge.assert %arg2, "outside" : tensor<64xi1>
  ridge.assert %mask, "outside" : tensor<64xi1>
  // CHECK: %[[NOW:.*]] = ridge.clock
  %now = ridge.clock
  // CHECK: ridge.print "100%% at %#llx" %[[NOW]] : i64
  ridge.print "100%% at %#llx" %now : i64
  return
}

// CHECK-LABEL: @computation
func.func @computation(%a: tensor<64x32xf16>, %b: tensor<32x16xf16>, %acc: tensor<64x16xf32>) {
  // CHECK: ridge.dot %arg0, %arg1, %arg2 ieee : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
  %c = ridge.dot %a, %b, %acc ieee : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
  // CHECK: ridge.reduce %{{.*}} axis 1 : tensor<64x16xf32> to tensor<64xf32> {
  %sums = ridge.reduce %c axis 1 : tensor<64x16xf32> to tensor<64xf32> {
  ^bb0(%x: f32, %y: f32):
    %sum = arith.addf %x, %y : f32
    // CHECK: ridge.yield %{{.*}} : f32
    ridge.yield %sum : f32
  }
  // CHECK: ridge.scan %{{.*}} axis 0 reverse : tensor<64xf32> to tensor<64xf32> {
  %last = ridge.scan %sums axis 0 reverse : tensor<64xf32> to tensor<64xf32> {
  ^bb0(%x: f32, %y: f32):
    ridge.yield %x : f32
  }
  // CHECK: ridge.inline_asm "ex2.approx.f32 $0, $1;", "=r,r" pack 1 pure (%{{.*}}) : (tensor<64xf32>) -> tensor<64xf32>
  %y = ridge.inline_asm "ex2.approx.f32 $0, $1;", "=r,r" pack 1 pure (%sums) : (tensor<64xf32>) -> tensor<64xf32>
  return
}
