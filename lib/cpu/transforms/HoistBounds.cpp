#include "lib/analysis/Access.h"
#include "lib/analysis/Effects.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/FastPathPlan.h"
#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_HOISTBOUNDS
#include "lib/cpu/Passes.h.inc"

/// Moves whatever does not depend on `producer` from between it and the next store to before it.
static void clearWayToStore(Operation *producer) {
  auto writes = [](Operation *op) {
    return op->getNumRegions() > 0 || onlyReads(op) ? WalkResult::advance()
                                                    : WalkResult::interrupt();
  };
  llvm::SmallPtrSet<Operation *, 16> dependent{producer};
  SmallVector<Operation *> others;
  Operation *op = producer->getNextNode();
  for (; op && op->getNumRegions() == 0 && onlyReads(op); op = op->getNextNode()) {
    auto isDependent = [&](Value operand) { return dependent.contains(operand.getDefiningOp()); };
    if (llvm::none_of(op->getOperands(), isDependent))
      others.push_back(op);
    else if (isElementwise(op))
      dependent.insert(op);
    else
      return;
  }
  auto store = dyn_cast_if_present<StoreOp>(op);
  if (store && dependent.contains(store.getValue().getDefiningOp()) &&
      !producer->walk(writes).wasInterrupted())
    for (Operation *other : others)
      other->moveBefore(producer);
}

namespace {

struct HoistBounds : impl::HoistBoundsBase<HoistBounds> {
  void runOnOperation() override {
    SmallVector<Value> bounds;
    getOperation().walk([&](StoreOp store) {
      Access access = *Access::of(store);
      llvm::append_range(bounds, access.upper);
      if (access.isView() && isa_and_present<DotOp, scf::ForOp>(store.getValue().getDefiningOp())) {
        bounds.push_back(access.base);
        llvm::append_range(bounds, access.strides);
      }
    });
    DenseSet<Operation *> visited;
    for (Value bound : bounds)
      hoist(bound.getDefiningOp(), visited);

    SmallVector<Operation *> producers;
    getOperation().walk([&](DotOp dot) {
      if (dot.getM() > ThinDot::kMaxRows)
        producers.push_back(accumulatesInLoop(dot) ? dot->getParentOp() : dot);
    });
    llvm::for_each(producers, clearWayToStore);
  }

  /// Scalar arithmetic, and what finds the last row that a mask leaves on.
  static bool isCheap(Operation *op) {
    auto isLine = [](Value value) {
      return llvm::count_if(getShape(value.getType()), [](int64_t side) { return side > 1; }) <= 1;
    };
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      SetVector<Value> captured;
      getUsedValuesDefinedAbove(reduce.getCombiner(), captured);
      if (!captured.empty() || !isElementwise(reduce.getCombiner()))
        return false;
    } else if (!isElementwise(op) &&
               !isa<ProgramIdOp, NumProgramsOp, SplatOp, ArangeOp, ReshapeOp>(op)) {
      return false;
    }
    return llvm::all_of(op->getOperands(), isLine) && llvm::all_of(op->getResults(), isLine);
  }

  /// Moves such ops to just after the last of their operands. Even a division may move out
  /// of a branch, since this back end lets none trap.
  void hoist(Operation *op, DenseSet<Operation *> &visited) {
    if (!op || !isCheap(op) || !visited.insert(op).second)
      return;
    for (Value operand : op->getOperands())
      hoist(operand.getDefiningOp(), visited);

    auto &dominance = getAnalysis<DominanceInfo>();
    Block *block = &getOperation().front();
    Block::iterator place = block->begin();
    for (Value operand : op->getOperands()) {
      if (dominance.properlyDominates(operand, &*place))
        continue;
      block = operand.getParentBlock();
      Operation *definition = operand.getDefiningOp();
      place = definition ? std::next(definition->getIterator()) : block->begin();
    }
    if (&*place != op)
      op->moveBefore(block, place);
  }
};

} // namespace
} // namespace ridge::cpu
