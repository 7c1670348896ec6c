#pragma once

#include "lib/analysis/AxisAnalysis.h"
#include "lib/cpu/planning/ArenaPlan.h"
#include "lib/cpu/planning/CopyPlan.h"
#include "lib/cpu/planning/FastPathPlan.h"
#include "lib/cpu/planning/PaddingPlan.h"
#include "lib/cpu/planning/PrefetchPlan.h"

namespace ridge::cpu {

/// Everything that the CPU back end decides about a kernel before it emits any code. The lowering
/// carries it out, the cost model reads it, and `ridge-cpu-print-plan` prints it. Each member
/// depends only on those above it. The kernel must outlive the plan, unchanged.
struct KernelPlan {
  KernelPlan(mlir::func::FuncOp kernel, const CompileOptions &options);
  /// Plans the one kernel of `module` from a pass's options. Reports an error and gives null if the
  /// back end cannot compile the kernel.
  static std::unique_ptr<KernelPlan> create(mlir::ModuleOp module, int vectorBits,
                                            llvm::ArrayRef<std::string> disabled);

  mlir::func::FuncOp kernel;
  CompileOptions options;
  Machine machine;
  AxisAnalysis facts;
  FusionPlan fusion;
  PaddingPlan padding;
  NestSchedule schedule;
  ArenaPlan arena;
  PrefetchPlan prefetches;
  FastPathPlan fastPaths;
  CopyPlan copies;
};

} // namespace ridge::cpu
