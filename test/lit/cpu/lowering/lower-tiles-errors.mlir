// RUN: ridge-opt %s --split-input-file --ridge-cpu-lower-tiles --verify-diagnostics

func.func @assembly(%x: f32) {
  // expected-error @+1 {{this inline PTX runs only on a GPU}}
  %y = ridge.inline_asm "ex2.approx.f32 $0, $1;", "=r,r" pack 1 (%x) : (f32) -> f32
  return
}

// -----

func.func @table() {
  // expected-error @+1 {{a constant tile must hold one value throughout}}
  %table = arith.constant dense<[1, 2]> : tensor<2xi32>
  return
}

// -----

func.func @recursion() {
  // expected-error @+1 {{the CPU back end cannot compile 'func.call'}}
  func.call @recursion() : () -> ()
  return
}

// -----

// expected-error @+1 {{a kernel cannot take a parameter of type 'tensor<4xf32>'}}
func.func @tile_parameter(%x: tensor<4xf32>) {
  return
}

// -----

// expected-error @+1 {{needs a module that holds exactly one kernel}}
module {}
