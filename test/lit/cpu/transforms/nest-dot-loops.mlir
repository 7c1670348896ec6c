// RUN: ridge-opt %s --ridge-cpu-nest-dot-loops | FileCheck %s

!tile = tensor<32x32xf32>

// CHECK: scf.for %[[FIRST:.*]] = %{{.*}} to %arg0 step %[[LENGTH:.*]] iter_args
// CHECK: %[[TAP:.*]] = arith.divsi %[[FIRST]], %arg1
// CHECK: %[[END:.*]] = arith.minsi %{{.*}}, %[[LENGTH]]
// CHECK: scf.for %[[BLOCK:.*]] = %{{.*}} to %[[END]]
// CHECK: arith.addi %[[TAP]], %[[BLOCK]]
func.func @taps(%n: i32, %blocks: i32, %a: !tile) -> !tile {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (!tile) : i32 {
    %tap = arith.divsi %i, %blocks : i32
    %block = arith.remsi %i, %blocks : i32
    %both = arith.addi %tap, %block : i32
    %value = arith.sitofp %both : i32 to f32
    %b = ridge.splat %value : !tile
    %next = ridge.dot %a, %b, %acc ieee : !tile, !tile to !tile
    scf.yield %next : !tile
  }
  return %sum : !tile
}
