// RUN: ridge-opt %s --split-input-file --ridge-cpu-print-plan=vector-bits=512 -o /dev/null | FileCheck %s
// RUN: ridge-opt %s --split-input-file -o /dev/null \
// RUN:   --ridge-cpu-print-plan="vector-bits=256 disable=fuse,skip-padding,prefetch,lhs-in-place,direct-output" \
// RUN:   | FileCheck %s --check-prefix=OFF --implicit-check-not=prefetches --implicit-check-not="only up to" \
// RUN:     --implicit-check-not="direct output" --implicit-check-not=declined

!row = tensor<1024xf32>
!view = !ridge.view<!row>

// The load is cheap, so both nests repeat it. The division is not, so it is stored, and only as far
// as the store's bound. The nests share the prefetching.
// CHECK-LABEL: plan of @scale_twice: 4096 bytes
// CHECK-NEXT: nest
// CHECK-NEXT:   loads [[X:%[0-9]+]]
// CHECK-NEXT:   reduces [[X]]
// CHECK-NEXT:   prefetches 3/16 of [[X]]: next tile
// CHECK-NEXT: nest
// CHECK-NEXT:   loads [[X]]
// CHECK-NEXT:   writes [[Y:%[0-9]+]] to bytes 0 to 4096, axis 0 only up to %arg3
// CHECK-NEXT:   prefetches 11/16 of [[X]]: next tile
// CHECK-NEXT: ridge.store
// CHECK-NEXT:   reads [[Y]]
// CHECK-NEXT:   prefetches 2/16 of [[X]]: next tile
// CHECK:      ridge.store
// CHECK-NEXT:   reads [[Y]]

// Unfused, the load is stored too, and the quotient takes its place.
// OFF-LABEL: plan of @scale_twice: 4096 bytes
// OFF: writes [[X:%[0-9]+]] to bytes 0 to 4096
// OFF: reads [[X]]
// OFF-NEXT: writes %{{[0-9]+}} to bytes 0 to 4096
func.func @scale_twice(%x: !ridge.ptr<f32>, %a: !ridge.ptr<f32>, %b: !ridge.ptr<f32>, %n: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %in = ridge.view %x strides [%one] from [%zero] to [%n] : !view
  %values = ridge.load %in : !view
  %sum = ridge.reduce %values axis 0 : !row to f32 {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    ridge.yield %r : f32
  }
  %sums = ridge.splat %sum : !row
  %shares = arith.divf %values, %sums : !row
  %first = ridge.view %a strides [%one] from [%zero] to [%n] : !view
  ridge.store %first, %shares : !view
  %second = ridge.view %b strides [%one] from [%zero] to [%n] : !view
  ridge.store %second, %shares : !view
  return
}

// -----

!tile = tensor<64x64xf32>
!view = !ridge.view<!tile>

// The dot updates the loop's accumulator in place, so the arena holds one tile.
// CHECK-LABEL: plan of @matmul: 16384 bytes
// CHECK-NEXT: scf.for
// CHECK-NEXT:   writes %{{[0-9]+}} to bytes 0 to 16384
// CHECK-NEXT:   ridge.dot
// CHECK:          writes %{{[0-9]+}} to bytes 0 to 16384
// CHECK-NEXT:     register block 6 x 64, K unrolled by 1, lhs in place, rhs packed
// CHECK-NEXT:     keeps 64 packed tiles for later programs
// CHECK-NEXT:     direct output
// CHECK:      ridge.store
// CHECK:        direct output

// OFF-LABEL: plan of @matmul
// OFF: register block 6 x 16, K unrolled by 8, lhs packed, rhs packed
func.func @matmul(%a: !ridge.ptr<f32>, %b: !ridge.ptr<f32>, %c: !ridge.ptr<f32>, %stride: i64, %steps: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %size = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %zero to %steps step %step iter_args(%acc = %zeros) -> !tile : i32 {
    %next = ridge.addptr %a, %k : !ridge.ptr<f32>, i32
    %rows = ridge.view %next strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
    %columns = ridge.view %b strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
    %lhs = ridge.load %rows : !view
    %rhs = ridge.load %columns : !view
    %d = ridge.dot %lhs, %rhs, %acc ieee : !tile, !tile to !tile
    scf.yield %d : !tile
  }
  %out = ridge.view %c strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
  ridge.store %out, %sum : !view
  return
}
