#include "lib/gpu/Passes.h"

#include "lib/core/Error.h"
#include "lib/transforms/ModuleOptions.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_CONFIGURE
#include "lib/gpu/Passes.h.inc"

static int64_t getInteger(ModuleOp module, StringRef name, int64_t fallback) {
  auto value = module->getAttrOfType<IntegerAttr>(name);
  return value ? value.getInt() : fallback;
}

CompileOptions getOptions(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  ConfigureOptions defaults;
  CompileOptions options = getCodeOptions(module);
  options.target.kind = Target::Kind::Cuda;
  options.target.computeCapability =
      getInteger(module, GpuDialect::CapabilityAttrHelper::getNameStr(), defaults.capability);
  options.numWarps =
      getInteger(module, GpuDialect::NumWarpsAttrHelper::getNameStr(), defaults.numWarps);
  options.numStages =
      getInteger(module, GpuDialect::NumStagesAttrHelper::getNameStr(), defaults.numStages);
  if (auto names = module->getAttrOfType<ArrayAttr>(GpuDialect::DisabledAttrHelper::getNameStr()))
    for (StringRef name : names.getAsValueRange<StringAttr>())
      options.disabled.insert(name.str());
  return options;
}

void setOptions(ModuleOp module, const CompileOptions &options) {
  Builder builder(module);
  GpuDialect *dialect = module.getContext()->getOrLoadDialect<GpuDialect>();
  dialect->getCapabilityAttrHelper().setAttr(
      module, builder.getI64IntegerAttr(options.target.computeCapability));
  dialect->getNumWarpsAttrHelper().setAttr(module, builder.getI64IntegerAttr(options.numWarps));
  dialect->getNumStagesAttrHelper().setAttr(module, builder.getI64IntegerAttr(options.numStages));
  if (!options.disabled.empty())
    dialect->getDisabledAttrHelper().setAttr(
        module, builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(options.disabled)));
}

LogicalResult checkLayouts(Operation *root) {
  ThreadBlock whole = getThreadBlock(getOptions(root));
  // The passes find the properties of these values on their defining ops.
  auto isOfUnknownOrigin = [](Value value) {
    return isa<BufferType, MemDescType, ViewType>(value.getType()) &&
           !isa_and_present<LocalAllocOp, MemDescOp, ViewOp>(value.getDefiningOp());
  };
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (llvm::any_of(op->getOperands(), isOfUnknownOrigin))
      return op->emitOpError(
          "needs buffers, memdescs and views straight from the ops that make them");
    ThreadBlock block = whole;
    if (auto role = op->getParentOfType<RoleOp>())
      block.numWarps = role.getNumWarps();
    auto fits = [&](Type type) {
      return getShape(type).empty() || (hasLayout(type) && getLayout(type).block() == block);
    };
    if (llvm::all_of(op->getResultTypes(), fits) && llvm::all_of(op->getOperandTypes(), fits))
      return WalkResult::advance();
    return op->emitOpError() << "has no layout for " << block.numWarps
                             << " warps; run --rgpu-assign-layouts first";
  });
  return failure(result.wasInterrupted());
}

int64_t getSharedBytes(ModuleOp module) {
  return getInteger(module, GpuDialect::SharedBytesAttrHelper::getNameStr(), 0);
}

int getTensorMemoryColumns(ModuleOp module) {
  return getInteger(module, GpuDialect::TensorMemoryColumnsAttrHelper::getNameStr(), 0);
}

ClusterShape getClusterShape(ModuleOp module) {
  return {static_cast<int>(getInteger(module, GpuDialect::ClusterSizeAttrHelper::getNameStr(), 1)),
          static_cast<int>(getInteger(module, GpuDialect::ClusterAxisAttrHelper::getNameStr(), 0))};
}

void setClusterShape(ModuleOp module, ClusterShape shape) {
  Builder builder(module);
  GpuDialect *dialect = module.getContext()->getOrLoadDialect<GpuDialect>();
  dialect->getClusterSizeAttrHelper().setAttr(module, builder.getI64IntegerAttr(shape.size));
  dialect->getClusterAxisAttrHelper().setAttr(module, builder.getI64IntegerAttr(shape.axis));
}

namespace {
struct Configure : impl::ConfigureBase<Configure> {
  using Base::Base;

  void runOnOperation() override {
    CompileOptions options{.numWarps = numWarps, .numStages = numStages};
    options.disabled.insert(disabled.begin(), disabled.end());
    try {
      options.target = Target::parse("sm_" + std::to_string(capability));
      options.validate();
    } catch (const Error &error) {
      emitError(getOperation().getLoc(), error.what());
      return signalPassFailure();
    }
    setOptions(getOperation(), options);
  }
};
} // namespace

} // namespace ridge::gpu
