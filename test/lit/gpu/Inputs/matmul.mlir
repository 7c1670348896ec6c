// c[64, 64] = a[64, K] @ b[K, 64], for K a multiple of 32.
func.func @matmul(%a: !ridge.ptr<f16> {ridge.divisibility = 16 : i32},
                  %b: !ridge.ptr<f16> {ridge.divisibility = 16 : i32},
                  %c: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                  %depth: i32 {ridge.divisibility = 16 : i32}) {
  %0 = arith.constant 0 : i32
  %32 = arith.constant 32 : i32
  %64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 64 : i64
  %a_row = arith.extsi %depth : i32 to i64
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %product = scf.for %k = %0 to %depth step %32 iter_args(%sum = %zeros) -> tensor<64x64xf32> : i32 {
    %down = arith.muli %k, %64 : i32
    %a_k = ridge.addptr %a, %k : !ridge.ptr<f16>, i32
    %b_k = ridge.addptr %b, %down : !ridge.ptr<f16>, i32
    %a_view = ridge.view %a_k strides [%a_row, %unit] from [%0, %0] to [%64, %32] : !ridge.view<tensor<64x32xf16>>
    %b_view = ridge.view %b_k strides [%row, %unit] from [%0, %0] to [%32, %64] : !ridge.view<tensor<32x64xf16>>
    %lhs = ridge.load %a_view : !ridge.view<tensor<64x32xf16>>
    %rhs = ridge.load %b_view : !ridge.view<tensor<32x64xf16>>
    %next = ridge.dot %lhs, %rhs, %sum ieee : tensor<64x32xf16>, tensor<32x64xf16> to tensor<64x64xf32>
    scf.yield %next : tensor<64x64xf32>
  }
  %c_view = ridge.view %c strides [%row, %unit] from [%0, %0] to [%64, %64] : !ridge.view<tensor<64x64xf32>>
  ridge.store %c_view, %product : !ridge.view<tensor<64x64xf32>>
  return
}
