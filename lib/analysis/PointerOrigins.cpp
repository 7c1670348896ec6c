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

/// The load from a table that `pointer` is, or is cast from; else null.
static LoadOp findTableLoad(Value pointer) {
  while (isa_and_present<PtrCastOp, AssumeOp>(pointer.getDefiningOp()))
    pointer = pointer.getDefiningOp()->getOperand(0);
  return pointer.getDefiningOp<LoadOp>();
}

/// Nothing if the trail is lost, which it is at a table of pointers unless `countsTables`.
static std::optional<llvm::SmallBitVector> traceOrigins(Value address, bool countsTables = false) {
  func::FuncOp kernel = getKernel(address);
  unsigned count = kernel.getNumArguments();
  llvm::SmallBitVector origins(countsTables ? 2 * count : count);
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
    if (LoadOp load = countsTables ? findTableLoad(value) : nullptr) {
      llvm::SmallBitVector tables = getOrigins(load.getAddress());
      for (unsigned table : tables.set_bits())
        origins.set(count + table);
      return WalkContinuation::skip();
    }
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

llvm::SmallBitVector getSources(Value address) {
  return traceOrigins(address, /*countsTables=*/true)
      .value_or(llvm::SmallBitVector(2 * getKernel(address).getNumArguments(), true));
}

bool mayComeFromInteger(Value address) { return !traceOrigins(address); }

llvm::SmallBitVector getWrittenParameters(func::FuncOp kernel, PointerTracer trace) {
  llvm::SmallBitVector written(kernel.getNumArguments());
  kernel.walk([&](Operation *op) {
    auto atomic = dyn_cast<AtomicRMWOp>(op);
    if (atomic ? atomic.getKind() != AtomicKind::Load : isa<StoreOp, AtomicCASOp>(op))
      written |= trace(Access::of(op)->base);
    else if (isa<InlineAsmOp>(op) && !isMemoryEffectFree(op))
      for (Value operand : llvm::make_filter_range(op->getOperands(), holdsAddresses))
        written |= trace(operand);
  });
  return written;
}

} // namespace ridge
