// RUN: ridge-opt %s --ridge-cpu-raise-fields | FileCheck %s

// CHECK-LABEL: @joined_nibbles
// CHECK:      %[[WORDS:.*]] = ridge.load {{.*}} tensor<16x32x!ridge.ptr<i8>>
// CHECK-NOT:  ridge.join
// CHECK:      %[[SHIFTED:.*]] = arith.shrui %[[WORDS]]
// CHECK-NEXT: %[[FIELDS:.*]] = arith.andi %[[SHIFTED]]
// CHECK-NEXT: ridge.dot %{{.*}}, %[[FIELDS]]
func.func @joined_nibbles(%x: tensor<16x16xi8>, %rows: tensor<16x1x!ridge.ptr<i8>>, %sums: tensor<16x32xi32>) -> tensor<16x32xi32> {
  %four = arith.constant dense<4> : tensor<16x16xi8>
  %mask = arith.constant dense<15> : tensor<16x16xi8>
  %line = ridge.arange : tensor<16xi32>
  %row = ridge.reshape %line : tensor<16xi32> to tensor<1x16xi32>
  %columns = ridge.broadcast %row : tensor<1x16xi32> to tensor<16x16xi32>
  %starts = ridge.broadcast %rows : tensor<16x1x!ridge.ptr<i8>> to tensor<16x16x!ridge.ptr<i8>>
  %places = ridge.addptr %starts, %columns : tensor<16x16x!ridge.ptr<i8>>, tensor<16x16xi32>
  %words = ridge.load %places : tensor<16x16x!ridge.ptr<i8>>
  %low = arith.andi %words, %mask : tensor<16x16xi8>
  %high = arith.shrui %words, %four : tensor<16x16xi8>
  %pairs = ridge.join %low, %high : tensor<16x16xi8> to tensor<16x16x2xi8>
  %fields = ridge.reshape %pairs : tensor<16x16x2xi8> to tensor<16x32xi8>
  %next = ridge.dot %x, %fields, %sums ieee : tensor<16x16xi8>, tensor<16x32xi8> to tensor<16x32xi32>
  return %next : tensor<16x32xi32>
}

// Both of the load's last axes would run along a row.
// CHECK-LABEL: @no_repeats
// CHECK: ridge.load {{.*}} tensor<16x2x16x!ridge.ptr<i8>>
func.func @no_repeats(%x: tensor<16x16xi8>, %start: tensor<16x1x1x!ridge.ptr<i8>>, %sums: tensor<16x32xi32>) -> tensor<16x32xi32> {
  %places = ridge.broadcast %start : tensor<16x1x1x!ridge.ptr<i8>> to tensor<16x2x16x!ridge.ptr<i8>>
  %blocks = ridge.load %places : tensor<16x2x16x!ridge.ptr<i8>>
  %matrix = ridge.reshape %blocks : tensor<16x2x16xi8> to tensor<16x32xi8>
  %next = ridge.dot %x, %matrix, %sums ieee : tensor<16x16xi8>, tensor<16x32xi8> to tensor<16x32xi32>
  return %next : tensor<16x32xi32>
}
