#include "lib/compiler/SizeLimits.h"

#include "dialect/ridge/Ops.h"
#include "lib/core/Error.h"
#include "lib/core/GpuArchitecture.h"

using namespace mlir;

namespace ridge {

/// Code of this size takes some ten seconds to compile, and spills nearly all of its values.
static constexpr int64_t kMaxThreadOperations = 500'000;
static constexpr int64_t kMaxCpuScratchBytes = 1 << 30;
/// About how many products of a dot cost as much to compile as one other operation.
static constexpr int64_t kProductsPerOperation = 8;

static int64_t countElements(Type type) { return ShapedType::getNumElements(getShape(type)); }

static int64_t countElementOperations(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    return countElements(dot.getType()) * dot.getK() / kProductsPerOperation;
  int64_t most = 1;
  for (Value value : llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())))
    if (isa<RankedTensorType>(value.getType()))
      most = std::max(most, countElements(value.getType()));
  return most;
}

void checkUnrolledSize(ModuleOp optimised, const CompileOptions &options) {
  int64_t threads = int64_t{options.numWarps} * GpuArchitecture::of(options.target).sm.warpSize,
          total = 0;
  optimised.walk(
      [&](Operation *op) { total += llvm::divideCeilSigned(countElementOperations(op), threads); });
  if (total > kMaxThreadOperations)
    throw OutOfResources("operations per thread (use smaller tiles or more warps)", total,
                         kMaxThreadOperations);
}

void checkScratchSize(const CompiledKernel &kernel) {
  if (!kernel.target.isCuda() && std::cmp_greater(kernel.scratchBytes, kMaxCpuScratchBytes))
    throw OutOfResources("scratch memory", kernel.scratchBytes, kMaxCpuScratchBytes);
}

} // namespace ridge
