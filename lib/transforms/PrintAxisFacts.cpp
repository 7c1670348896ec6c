#include "lib/analysis/AxisAnalysis.h"
#include "lib/transforms/Passes.h"

using namespace mlir;

namespace ridge {

#define GEN_PASS_DEF_PRINTAXISFACTS
#include "lib/transforms/Passes.h.inc"

namespace {
struct PrintAxisFacts : impl::PrintAxisFactsBase<PrintAxisFacts> {
  void runOnOperation() override {
    AxisAnalysis analysis(getOperation());
    getOperation().walk([&](Operation *op) {
      std::optional<Access> access = Access::of(op);
      for (unsigned axis = 0; access && axis < access->shape().size(); ++axis) {
        AccessRuns runs = analysis.getRuns(*access, axis);
        emitRemark(op->getLoc()) << "axis " << axis << ": contiguous " << runs.contiguous
                                 << ", aligned " << runs.aligned << ", uniformly masked "
                                 << runs.uniformlyMasked;
      }
    });
    markAllAnalysesPreserved();
  }
};
} // namespace

} // namespace ridge
