#include "lib/cpu/planning/KernelPlan.h"
#include "dialect/ridge/InlineAssembly.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

static Machine getMachine(const CompileOptions &options) {
  Machine machine = Machine::forTarget(options.target);
  machine.groupsProducts = options.isEnabled("dot-pairs");
  return machine;
}

KernelPlan::KernelPlan(func::FuncOp kernel, const CompileOptions &options)
    : kernel(kernel), options(options), machine(getMachine(options)), facts(kernel),
      fusion(kernel, machine, options.isEnabled("fuse")),
      padding(options.isEnabled("skip-padding") ? PaddingPlan(kernel, fusion) : PaddingPlan()),
      schedule(kernel, fusion), arena(kernel, machine, fusion, schedule),
      prefetches(options.isEnabled("prefetch") && !schedule.isLong()
                     ? PrefetchPlan(kernel, machine, fusion, schedule)
                     : PrefetchPlan()),
      fastPaths(*this), copies(kernel, options.isEnabled("private-copies")) {}

static bool isLowerable(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<ShapedType>(type) && !hasTileShape(type))
    return false;
  if (auto integer = dyn_cast<IntegerType>(element))
    return llvm::is_contained({1u, 8u, 16u, 32u, 64u}, integer.getWidth());
  return isa<PointerType, ViewType, IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
      element);
}

static LogicalResult checkLowerable(Operation *op) {
  if (isa<InlineAsmOp>(op))
    return emitUnsupported(op, describeHostObstacle(op));
  if (!isElementwise(op) && !isa<RidgeDialect, CpuDialect>(op->getDialect()) &&
      !isa<func::ReturnOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::ConditionOp, scf::YieldOp>(op))
    return op->emitError() << "the CPU back end cannot compile '" << op->getName() << "'";

  bool isInCombiner = op->getParentOfType<ReduceOp>() || op->getParentOfType<ScanOp>();
  // Pairs of 64-bit elements are packed into one integer for their store.
  bool mayPack = isa<arith::ConstantOp, arith::ExtUIOp, arith::ShLIOp, arith::OrIOp, StoreOp>(op);
  for (Value value : llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults()))) {
    if (!isLowerable(value.getType()) &&
        !(mayPack && isTile(value) && getElementTypeOrSelf(value).isInteger(128)))
      return op->emitError() << "the CPU back end cannot compute with " << value.getType();
    if (isInCombiner && isTile(value))
      return emitUnsupported(op,
                             "the combiner of a reduction or a scan may only compute with scalars");
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isTile(constant) && !isa<SplatElementsAttr>(constant.getValue()))
    return op->emitError("a constant tile must hold one value throughout");
  if (auto dot = dyn_cast<DotOp>(op); dot && dot.getType().getElementType().isF16())
    return op->emitError("a dot into f16 must go through ridge-cpu-widen-accumulators first");
  return success();
}

static LogicalResult checkKernel(func::FuncOp kernel) {
  for (Type type : kernel.getArgumentTypes())
    if (!isLowerable(type) || isa<ShapedType, ViewType>(type))
      return kernel.emitError() << "a kernel cannot take a parameter of type " << type;
  if (!kernel.getBody().hasOneBlock() || kernel.getNumResults() > 0)
    return kernel.emitError("a kernel needs a body of one block, and returns nothing");
  return failure(kernel.getBody()
                     .walk([](Operation *op) -> WalkResult { return checkLowerable(op); })
                     .wasInterrupted());
}

static LogicalResult checkModule(ModuleOp module, int vectorBits) {
  if (!llvm::hasSingleElement(*module.getBody()) || !isa<func::FuncOp>(module.getBody()->front()))
    return module.emitError("the CPU back end needs a module that holds exactly one kernel");
  if (!llvm::is_contained({0, 128, 256, 512}, vectorBits))
    return module.emitError() << "vector-bits is " << vectorBits
                              << "; it must be 0, 128, 256 or 512";
  return checkKernel(cast<func::FuncOp>(module.getBody()->front()));
}

std::unique_ptr<KernelPlan> KernelPlan::create(ModuleOp module, int vectorBits,
                                               ArrayRef<std::string> disabled) {
  if (failed(checkModule(module, vectorBits)))
    return nullptr;
  return std::make_unique<KernelPlan>(
      cast<func::FuncOp>(module.getBody()->front()),
      CompileOptions{.target = {.vectorBits = vectorBits},
                     .disabled = {disabled.begin(), disabled.end()}});
}

} // namespace ridge::cpu
