#include "lib/cpu/planning/JoinLimit.h"

#include "lib/cpu/ir/Ops.h"

using namespace mlir;

namespace ridge::cpu {

/// With longer rows, the tile that micro-kernels prefetch would not fit in L2.
static constexpr int64_t kMaxRowBytesInPlace = 4096;

std::optional<JoinLimit> JoinLimit::of(const KernelPlan &plan, DotOp dot) {
  auto joins = func::FuncOp(plan.kernel).getOps<JoinProgramsOp>();
  int64_t excess = getRowBytes(dot.getType()) / kMaxRowBytesInPlace;
  if (joins.empty() || excess <= 1 || dot.getM() > ThinDot::kMaxRows ||
      !plan.fastPaths.getRhsInPlace(dot))
    return std::nullopt;
  int64_t most = (*joins.begin()).getLimits()[0], shortfall = std::min(excess, most);
  JoinLimit limit{most / shortfall, shortfall};
  if (std::optional<ThinDot> thin = plan.fastPaths.getThinDot(dot)) {
    limit.rows = plan.padding.get(dot).front();
    limit.maxThinRows = thin->maxRows;
  }
  return limit;
}

std::vector<JoinLimit> JoinLimit::findAll(const KernelPlan &plan) {
  std::vector<JoinLimit> limits;
  plan.kernel->walk([&](DotOp dot) {
    if (std::optional<JoinLimit> limit = of(plan, dot))
      limits.push_back(*limit);
  });
  return limits;
}

} // namespace ridge::cpu
