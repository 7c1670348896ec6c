#pragma once

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/KernelPlan.h"

namespace ridge::cpu {

/// A decoding dot is joined to long rows for the case that it is thin. Its micro-kernels would read
/// those more slowly, so otherwise fewer programs are taken on.
struct JoinLimit {
  static std::vector<JoinLimit> find(const KernelPlan &plan, JoinProgramsOp join);

  int64_t programs;
  /// The limit is lifted if this scalar, which may be null, is at most `maxThinRows`.
  mlir::Value rows;
  int64_t maxThinRows = 0;
};

} // namespace ridge::cpu
