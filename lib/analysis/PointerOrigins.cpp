#include "lib/analysis/PointerOrigins.h"

#include "lib/analysis/Access.h"

#include "mlir/Analysis/SliceWalk.h"

using namespace mlir;

namespace ridge {

static bool holdsAddresses(Value value) {
  return isa<PointerType, ViewType>(getElementTypeOrSelf(value));
}

static func::FuncOp getKernel(Value value) {
  return value.getParentRegion()->getParentOfType<func::FuncOp>();
}

/// Nothing if the trail is lost.
static std::optional<llvm::SmallBitVector> traceOrigins(Value address) {
  func::FuncOp kernel = getKernel(address);
  llvm::SmallBitVector origins(kernel.getNumArguments());
  WalkContinuation walk = walkSlice(address, [&](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (argument && argument.getOwner()->getParentOp() == kernel) {
      origins.set(argument.getArgNumber());
      return WalkContinuation::skip();
    }
    // MLIR's getControlFlowPredecessors crashes on block arguments.
    Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    if (auto branch = dyn_cast<RegionBranchOpInterface>(owner)) {
      RegionBranchInverseSuccessorMapping incoming;
      branch.getSuccessorInputOperandMapping(incoming);
      return WalkContinuation::advanceTo(
          llvm::map_to_vector(incoming[value], [](OpOperand *source) { return source->get(); }));
    }
    if (argument)
      return WalkContinuation::interrupt();
    auto sources = llvm::filter_to_vector(value.getDefiningOp()->getOperands(), holdsAddresses);
    return sources.empty() ? WalkContinuation::interrupt() : WalkContinuation::advanceTo(sources);
  });
  return walk.wasInterrupted() ? std::nullopt : std::optional(origins);
}

llvm::SmallBitVector getOrigins(Value address) {
  if (std::optional<llvm::SmallBitVector> origins = traceOrigins(address))
    return *origins;
  func::FuncOp kernel = getKernel(address);
  llvm::SmallBitVector pointers(kernel.getNumArguments());
  for (BlockArgument argument : kernel.getArguments())
    pointers[argument.getArgNumber()] = holdsAddresses(argument);
  return pointers;
}

bool mayComeFromInteger(Value address) { return !traceOrigins(address); }

llvm::SmallBitVector getWrittenParameters(func::FuncOp kernel) {
  llvm::SmallBitVector written(kernel.getNumArguments());
  kernel.walk([&](Operation *op) {
    auto atomic = dyn_cast<AtomicRMWOp>(op);
    if (atomic ? atomic.getKind() != AtomicKind::Load : isa<StoreOp, AtomicCASOp>(op))
      written |= getOrigins(Access::of(op)->base);
    else if (isa<InlineAsmOp>(op) && !isMemoryEffectFree(op))
      for (Value operand : llvm::make_filter_range(op->getOperands(), holdsAddresses))
        written |= getOrigins(operand);
  });
  return written;
}

} // namespace ridge
