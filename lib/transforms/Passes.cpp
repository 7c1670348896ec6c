#include "lib/transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge {

void buildOptimisationPipeline(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  passes.addPass(createLoopInvariantCodeMotionPass());
}

} // namespace ridge
