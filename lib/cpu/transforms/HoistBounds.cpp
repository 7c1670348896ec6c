#include "lib/analysis/Access.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_HOISTBOUNDS
#include "lib/cpu/Passes.h.inc"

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
