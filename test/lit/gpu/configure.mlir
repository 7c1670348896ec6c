// RUN: ridge-opt %s --rgpu-configure='capability=90 num-warps=8 disable=prefetch' | FileCheck %s
// RUN: not ridge-opt %s --rgpu-configure='num-warps=3' 2>&1 | FileCheck %s --check-prefix=WARPS
// RUN: not ridge-opt %s --rgpu-configure='capability=75' 2>&1 | FileCheck %s --check-prefix=TARGET

// CHECK: rgpu.capability = 90 : i64, rgpu.disabled = ["prefetch"], rgpu.num_stages = 3 : i64, rgpu.num_warps = 8
// WARPS: error: num_warps is 3
// TARGET: error: unknown target 'sm_75'
module {}
