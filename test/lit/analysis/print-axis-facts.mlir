// The facts are the same whether or not the accesses go through views.
// RUN: ridge-opt %s --ridge-print-axis-facts --verify-diagnostics -o /dev/null
// RUN: ridge-opt %s --ridge-optimise --ridge-print-axis-facts --verify-diagnostics -o /dev/null

!pointers = tensor<64x!ridge.ptr<f16>>

func.func @runs(%x: !ridge.ptr<f16> {ridge.divisibility = 16}, %n: i32 {ridge.divisibility = 16},
                %odd: i32, %value: tensor<64xf16>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %lanes = ridge.arange : tensor<64xi32>
  %ends = ridge.splat %n : tensor<64xi32>
  %bases = ridge.splat %x : !pointers
  scf.for %start = %c0 to %n step %c64 : i32 {
    %starts = ridge.splat %start : tensor<64xi32>
    %i = arith.addi %starts, %lanes : tensor<64xi32>
    %inside = arith.cmpi slt, %i, %ends : tensor<64xi32>
    %p = ridge.addptr %bases, %i : !pointers, tensor<64xi32>
    // expected-remark @+1 {{contiguous 64, aligned 8, uniformly masked 16}}
    ridge.store %p, %value if %inside : !pointers

    %shift = ridge.splat %odd : tensor<64xi32>
    %shifted = ridge.addptr %p, %shift : !pointers, tensor<64xi32>
    %ragged = arith.cmpi slt, %i, %shift : tensor<64xi32>
    // expected-remark @+1 {{contiguous 64, aligned 1, uniformly masked 1}}
    ridge.store %shifted, %value if %ragged : !pointers

    %wrapped = arith.remsi %i, %ends : tensor<64xi32>
    %q = ridge.addptr %bases, %wrapped : !pointers, tensor<64xi32>
    // expected-remark @+1 {{contiguous 16, aligned 8, uniformly masked 64}}
    ridge.store %q, %value : !pointers

    // Below zero, the remainders run 0, -15, -14, ...
    %centred = arith.subi %i, %ends : tensor<64xi32>
    %signed = arith.remsi %centred, %ends : tensor<64xi32>
    %r = ridge.addptr %bases, %signed : !pointers, tensor<64xi32>
    // expected-remark @+1 {{contiguous 1, aligned 1, uniformly masked 64}}
    ridge.store %r, %value : !pointers
  }
  return
}
