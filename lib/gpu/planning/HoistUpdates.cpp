#include "lib/gpu/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_HOISTUPDATES
#include "lib/gpu/Passes.h.inc"

static bool isArithmetic(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() && isPure(op);
}

/// Moves `update`, and the arithmetic that only it needs, ahead of all the reductions and scans
/// that it does not depend on.
static void hoist(Operation *update) {
  Block *body = update->getBlock();
  SmallVector<Operation *> moved = {update};
  Operation *lastInput = nullptr;
  for (size_t next = 0; next < moved.size(); ++next) {
    for (Value operand : moved[next]->getOperands()) {
      Operation *input = operand.getDefiningOp();
      if (!input || input->getBlock() != body)
        continue;
      if (isArithmetic(input) && input->hasOneUse())
        moved.push_back(input);
      else if (!lastInput || lastInput->isBeforeInBlock(input))
        lastInput = input;
    }
  }

  Operation *point = lastInput ? lastInput->getNextNode() : &body->front();
  while (point != update && !isa<ReduceOp, ScanOp>(point))
    point = point->getNextNode();
  for (Operation *op : llvm::reverse(moved))
    if (point->isBeforeInBlock(op))
      op->moveBefore(point);
}

namespace {
struct HoistUpdates : impl::HoistUpdatesBase<HoistUpdates> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      for (auto [old, next] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues())) {
        Operation *update = next.getDefiningOp();
        if (!getShape(old.getType()).empty() && old.hasOneUse() && *old.user_begin() == update &&
            isArithmetic(update))
          hoist(update);
      }
    });
  }
};
} // namespace

} // namespace ridge::gpu
