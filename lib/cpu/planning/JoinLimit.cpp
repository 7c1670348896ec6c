#include "lib/cpu/planning/JoinLimit.h"

using namespace mlir;

namespace ridge::cpu {

/// With longer rows, the tile that micro-kernels prefetch would not fit in L2.
static constexpr int64_t kMaxRowBytesInPlace = 4096;

std::vector<JoinLimit> JoinLimit::find(const KernelPlan &plan, JoinProgramsOp join) {
  std::vector<JoinLimit> limits;
  plan.kernel->walk([&](DotOp dot) {
    int64_t excess = getRowBytes(dot.getType()) / kMaxRowBytesInPlace;
    if (excess <= 1 || dot.getM() > ThinDot::kMaxRows || !plan.fastPaths.getRhsInPlace(dot))
      return;
    int64_t few = std::max<int64_t>(join.getLimits()[0] / excess, 1);
    std::optional<ThinDot> thin = plan.fastPaths.getThinDot(dot);
    limits.push_back(thin ? JoinLimit{few, plan.padding.get(dot).front(), thin->maxRows}
                          : JoinLimit{few});
  });
  return limits;
}

} // namespace ridge::cpu
