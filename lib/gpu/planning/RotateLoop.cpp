#include "lib/gpu/planning/RotateLoop.h"

#include "lib/gpu/planning/AddressSlice.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::gpu {

namespace {

/// The two parts of a loop's body, and the values that pass from the one to the other.
class Halves {
public:
  Halves(scf::ForOp loop, Operation *cut) : loop(loop), cut(cut) {
    for (Operation &op : llvm::make_range(cut->getIterator(), loop.getBody()->end())) {
      for (Value operand : op.getOperands())
        require(operand);
      visitUsedValuesDefinedAbove(op.getRegions(), [&](OpOperand *use) { require(use->get()); });
    }
  }

  /// Returns the values that the tail needs.
  SmallVector<Value> cloneHead(OpBuilder &builder, IRMapping &values, Value inductionVar,
                               ValueRange variables) {
    values.map(loop.getInductionVar(), inductionVar);
    values.map(loop.getRegionIterArgs(), variables);
    for (Operation &op : llvm::make_range(loop.getBody()->begin(), cut->getIterator()))
      builder.clone(op, values);
    return llvm::map_to_vector(passed, [&](Value value) { return values.lookup(value); });
  }

  /// Returns the variables of the next iteration.
  SmallVector<Value> cloneTail(OpBuilder &builder, IRMapping &values, ValueRange fromHead) {
    values.map(passed, fromHead);
    for (Operation &op : loop.getBody()->without_terminator())
      if (!op.isBeforeInBlock(cut) || repeated.contains(&op))
        builder.clone(op, values);
    return llvm::map_to_vector(loop.getYieldedValues(),
                               [&](Value value) { return values.lookupOrDefault(value); });
  }

private:
  /// Whether the tail should compute the op's result again. Memdescs and views cannot be carried,
  /// and tiles of addresses or of broadcast values would take more registers than their sources.
  static bool isRepeated(Operation *op) {
    if (!isPure(op) || op->getNumRegions() > 0 || isa<ConvertLayoutOp>(op))
      return false;
    Type type = op->getResult(0).getType();
    return isa<MemDescOp, ViewOp, BroadcastOp, ReshapeOp, SplatOp, arith::ConstantOp>(op) ||
           (hasLayout(type) && !isa<FloatType>(getElementTypeOrSelf(type)));
  }

  void require(Value value) {
    Operation *op = value.getDefiningOp();
    if (value.getParentBlock() != loop.getBody() || (op && !op->isBeforeInBlock(cut)))
      return;
    if (!op || !isRepeated(op))
      passed.insert(value);
    else if (repeated.insert(op).second)
      llvm::for_each(op->getOperands(), [&](Value operand) { require(operand); });
  }

  scf::ForOp loop;
  Operation *cut;
  SetVector<Value> passed;
  DenseSet<Operation *> repeated;
};

} // namespace

RotatedLoop::RotatedLoop(scf::ForOp original, Operation *cut) {
  Halves halves(original, cut);
  ImplicitLocOpBuilder b(original.getLoc(), original);
  Value begin = original.getLowerBound(), end = original.getUpperBound(), step = original.getStep();
  auto entered = scf::IfOp::create(b, original.getResultTypes(), isEntered(b, original),
                                   /*addThenBlock=*/true, /*addElseBlock=*/true);
  original->replaceAllUsesWith(entered);
  b.setInsertionPointToStart(entered.elseBlock());
  scf::YieldOp::create(b, original.getInitArgs());

  b.setInsertionPointToStart(entered.thenBlock());
  IRMapping firstHead;
  SmallVector<Value> initial = halves.cloneHead(b, firstHead, begin, original.getInitArgs());
  // `end - step` itself might overflow.
  Value lastStep = arith::MinUIOp::create(b, step, arith::SubIOp::create(b, end, begin));
  auto buildBody = [&](OpBuilder &within, Location loc, Value inductionVar, ValueRange fromHead) {
    SmallVector<Value> variables = halves.cloneTail(within, tailInLoop, fromHead);
    Value next = arith::AddIOp::create(within, loc, inductionVar, step);
    scf::YieldOp::create(within, original.getBody()->getTerminator()->getLoc(),
                         halves.cloneHead(within, headInLoop, next, variables));
  };
  loop = scf::ForOp::create(b, begin, arith::SubIOp::create(b, end, lastStep), step, initial,
                            buildBody, original.getUnsignedCmp());
  scf::YieldOp::create(b, halves.cloneTail(b, lastTail, loop.getResults()));
}

} // namespace ridge::gpu
