#pragma once

#include "lib/cpu/planning/KernelPlan.h"

namespace ridge::cpu {

/// A decoding dot is joined to long rows for the case that it is thin. Its micro-kernels would read
/// those more slowly, so otherwise fewer programs are taken on.
struct JoinLimit {
  static std::optional<JoinLimit> of(const KernelPlan &plan, DotOp dot);
  static std::vector<JoinLimit> findAll(const KernelPlan &plan);

  /// How many programs, and by what factor those fall short of the dot's tile.
  int64_t programs, shortfall;
  /// The limit is lifted if this scalar, which may be null, is at most `maxThinRows`.
  mlir::Value rows;
  int64_t maxThinRows = 0;
};

} // namespace ridge::cpu
