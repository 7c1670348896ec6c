// RUN: ridge-opt %s --ridge-cpu-widen-operands | FileCheck %s

!half = tensor<16x16xbf16>
!ints = tensor<16x16xi32>
!sums = tensor<16x16xf32>

// CHECK-LABEL: @exact
// CHECK:      %[[WHOLE:.*]] = arith.sitofp {{.*}} to tensor<16x16xf32>
// CHECK:      %[[SCALED:.*]] = arith.mulf %[[WHOLE]], {{.*}} : tensor<16x16xf32>
// CHECK-NEXT: arith.truncf %[[SCALED]]
func.func @exact(%a: !half, %words: !ints, %scales: !half, %sums: !sums) -> !sums {
  %mask = arith.constant dense<255> : !ints
  %fields = arith.andi %words, %mask : !ints
  %whole = arith.sitofp %fields : !ints to !half
  %weights = arith.mulf %whole, %scales : !half
  %product = ridge.dot %a, %weights, %sums ieee : !half, !half to !sums
  return %product : !sums
}

// CHECK-LABEL: @too_large_to_be_exact
// CHECK:      %[[WHOLE:.*]] = arith.sitofp {{.*}} to tensor<16x16xf32>
// CHECK:      arith.truncf %[[WHOLE]]
// CHECK:      arith.mulf
func.func @too_large_to_be_exact(%a: !half, %words: !ints, %scales: !half, %sums: !sums) -> !sums {
  %mask = arith.constant dense<511> : !ints
  %fields = arith.andi %words, %mask : !ints
  %whole = arith.sitofp %fields : !ints to !half
  %weights = arith.mulf %whole, %scales : !half
  %product = ridge.dot %a, %weights, %sums ieee : !half, !half to !sums
  return %product : !sums
}
