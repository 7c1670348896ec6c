#include "autotune/roofline/DataFlow.h"

#include "dialect/ridge/Ops.h"

using namespace mlir;

namespace ridge::autotune {

DataFlow::DataFlow(func::FuncOp kernel) {
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto follows = [&](const DenseSet<Operation *> &earlier) {
      return llvm::any_of(op->getOperands(), [&](Value operand) {
        return operand.getParentBlock() == op->getBlock() &&
               earlier.contains(operand.getDefiningOp());
      });
    };
    bool takesData = llvm::any_of(op->getOperands(), [&](Value operand) {
      return isa<FloatType>(getElementTypeOrSelf(operand)) ||
             (isa<RankedTensorType>(operand.getType()) && isOnData(operand.getDefiningOp()));
    });
    if (isa<LoadOp>(op) || isa<ReduceOp, ScanOp>(op->getParentOp()) ||
        (takesData && !isa<AddPtrOp>(op)))
      onData.insert(op);
    if (isa<LoadOp>(op))
      return;
    if (isa<DotOp>(op) || follows(afterDot))
      afterDot.insert(op);
    if (isOnData(op) && (op->hasTrait<OpTrait::Elementwise>() || follows(computed)))
      computed.insert(op);
  });
}

bool DataFlow::isComputedFor(Value operand, Operation *user) const {
  return operand.getParentBlock() == user->getBlock() && computed.contains(operand.getDefiningOp());
}

} // namespace ridge::autotune
