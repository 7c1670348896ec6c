#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/ProgramEmitter.h"
#include "lib/cpu/planning/RunLength.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/cpu/runtime/Traits.h"
#include "lib/cpu/transforms/GridOrder.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_LOWERTILES
#include "lib/cpu/Passes.h.inc"

Target getPlannedTarget(ModuleOp lowered) {
  auto bits = lowered->getAttrOfType<IntegerAttr>(kVectorBitsAttr);
  return {.vectorBits = bits ? static_cast<int>(bits.getInt()) : 0};
}

/// Whether a kernel can see what another program does while both run.
static bool observesOthers(func::FuncOp kernel) {
  llvm::SmallBitVector written = getWrittenParameters(kernel);
  auto observes = [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return load.getIsVolatile() || (op->getParentOfType<scf::WhileOp>() &&
                                      getOrigins(load.getAddress()).anyCommon(written));
    return isa<AtomicRMWOp, AtomicCASOp>(op) && !op->use_empty();
  };
  auto stop = [&](Operation *op) {
    return observes(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel.walk(stop).wasInterrupted();
}

static void defineTrait(func::FuncOp kernel, StringRef symbol) {
  OpBuilder builder(kernel);
  LLVM::GlobalOp::create(builder, kernel.getLoc(), builder.getI8Type(), /*isConstant=*/true,
                         LLVM::Linkage::External, symbol, builder.getI8IntegerAttr(1));
}

static LLVM::LLVMFuncOp createEntryPoint(func::FuncOp kernel) {
  OpBuilder builder(kernel);
  Type pointer = LLVM::LLVMPointerType::get(kernel.getContext());
  auto entry =
      LLVM::LLVMFuncOp::create(builder, kernel.getLoc(), getEntrySymbol(kernel.getName()),
                               LLVM::LLVMFunctionType::get(pointer, {pointer, pointer, pointer}));
  entry.addEntryBlock(builder);
  return entry;
}

namespace {

struct LowerTiles : impl::LowerTilesBase<LowerTiles> {
  using LowerTilesBase::LowerTilesBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::unique_ptr<KernelPlan> plan = KernelPlan::create(module, vectorBits, disabled);
    if (!plan)
      return signalPassFailure();
    for (const auto &[op, message] : plan->fastPaths.getRemarks())
      emitRemark(op->getLoc(), message);

    func::FuncOp kernel = plan->kernel;
    ProgramEmitter program(*plan, createEntryPoint(kernel));
    program.emit();
    if (observesOthers(kernel))
      defineTrait(kernel, kMayWaitSymbol);
    if (RunLength runs = chooseRunLength(kernel); runs != RunLength::Short)
      defineTrait(kernel, runs == RunLength::Even ? kEvenRunsSymbol : kLongRunsSymbol);
    if (unsigned axis = getFastestAxis(kernel))
      defineTrait(kernel, kFastestAxisSymbols[axis - 1]);
    if (plan->copies.mayContend)
      defineTrait(kernel, kMayContendSymbol);
    if (plan->fastPaths.getTeamLoop())
      defineTrait(kernel, kMayFormTeamsSymbol);

    Builder builder(module);
    module->setAttr(kKernelNameAttr, kernel.getSymNameAttr());
    module->setAttr(kArenaBytesAttr, builder.getI64IntegerAttr(program.arena.getBytes()));
    module->setAttr(kVectorBitsAttr, builder.getI64IntegerAttr(vectorBits));
    kernel.erase();
  }
};

} // namespace
} // namespace ridge::cpu
