// RUN: ridge-opt %s --rgpu-lower-to-nvvm --split-input-file --verify-diagnostics

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel() {
    // expected-error @below {{cannot compute with 'tensor<32xf128}}
    %x = arith.constant dense<0.0> : tensor<32xf128, #lanes>
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel() {
    // expected-error @below {{lacks its shared memory}}
    %buffer = rgpu.local_alloc 1 x 256 align 16 at 16
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel() {
    %x = ridge.arange : tensor<64xi32, #lanes>
    // expected-error @below {{lacks its shared memory}}
    %y = rgpu.convert_layout %x : tensor<64xi32, #lanes> to tensor<64xi32, #rgpu.linear<lanes = [2, 4, 8, 16, 32]>>
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 80, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel() {
    %buffer = rgpu.local_alloc 1 x 8 align 8 at 0
    // expected-error @below {{has no instruction on sm_80}}
    rgpu.mbarrier_init %buffer
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel(%condition: i1) {
    %a = rgpu.local_alloc 1 x 8 align 8 at 0
    %b = rgpu.local_alloc 1 x 8 align 8 at 8
    %either = arith.select %condition, %a, %b : !rgpu.buffer
    // expected-error @below {{straight from the ops that make them}}
    rgpu.mbarrier_init %either
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel(%p: !ridge.ptr<f32>) {
    %ps = ridge.splat %p : tensor<32x!ridge.ptr<f32>, #lanes>
    // expected-error @below {{that each lie in one thread}}
    %x = ridge.load %ps {rgpu.vector = #rgpu.vector<axis = 0, length = 4, uniform = 4>} : tensor<32x!ridge.ptr<f32>, #lanes>
    return
  }
}

// -----

#lanes = #rgpu.linear<lanes = [1, 2, 4, 8, 16]>
module attributes {rgpu.capability = 90, rgpu.num_warps = 1, rgpu.shared_bytes = 256} {
  func.func @kernel() {
    %x = arith.constant dense<0.0> : tensor<32xf32, #lanes>
    %buffer = rgpu.local_alloc 1 x 128 align 128 at 0
    %w = rgpu.memdesc %buffer as #rgpu.shared<[1, 2, 4, 8, 16]> at 0 : <tensor<32xf32>>
    // expected-error @below {{from these operands}}
    %y = rgpu.async_dot %x, %w, %x : tensor<32xf32, #lanes>, <tensor<32xf32>> to tensor<32xf32, #lanes>
    return
  }
}
