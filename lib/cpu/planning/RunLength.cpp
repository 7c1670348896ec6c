#include "lib/cpu/planning/RunLength.h"

#include "lib/analysis/Nesting.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/FastPathPlan.h"

using namespace mlir;

namespace ridge::cpu {

/// As in the thread pool.
static constexpr int64_t kLongestEvenRun = 256;

RunLength chooseRunLength(func::FuncOp kernel) {
  if (kernel.getOps<JoinProgramsOp>().empty())
    return RunLength::Short;
  // A dot with few rows reads its weights as fast as their rows are long, which is worth more than
  // balance unless some programs leave early.
  bool isDecoding = false;
  kernel.walk([&](DotOp dot) {
    isDecoding |= dot.getM() <= ThinDot::kMaxRows && dot.getN() > dot.getM() &&
                  !dot->getParentOfType<scf::IfOp>();
  });
  // The same goes for programs that walk down a few columns each, if an even run can hold them.
  JoinProgramsOp join = *kernel.getOps<JoinProgramsOp>().begin();
  bool isBatch = llvm::is_contained(join.getFirstSteps(), 1);
  bool walksColumns = !containsOp<DotOp>(kernel) && join.getLimits()[0] <= kLongestEvenRun &&
                      (isBatch || !kernel.getOps<scf::ForOp>().empty());
  return isDecoding || walksColumns ? RunLength::Even : RunLength::Long;
}

} // namespace ridge::cpu
