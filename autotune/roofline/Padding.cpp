#include "autotune/roofline/Padding.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ridge::autotune {

Expression PaddingAnalysis::isUseful(Value value, Index index) {
  return builder.both(isReal(value, index), isNeeded(value, index));
}

Expression PaddingAnalysis::isUsefulProduct(DotOp dot, Index index) {
  return builder.both(areFactorsReal(dot, index.drop_back(), index.back()),
                      isNeeded(dot, index.drop_back()));
}

Expression PaddingAnalysis::areFactorsReal(DotOp dot, Index resultIndex, Expression k) {
  TileIndex lhs(resultIndex), rhs(resultIndex);
  lhs[lhs.size() - 1] = k;
  rhs[rhs.size() - 2] = k;
  return builder.both(isReal(dot.getLhs(), lhs), isReal(dot.getRhs(), rhs));
}

Expression PaddingAnalysis::isReal(Value value, Index index) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return builder.constant(1);
  if (Expression known = real.lookup({value, index}))
    return known;
  Expression computed = computeIsReal(result, index);
  return real[{value, index.copy(indices)}] = computed;
}

Expression PaddingAnalysis::computeIsReal(OpResult result, Index index) {
  Operation *op = result.getOwner();
  if (auto source = slicer.getSource(result, index))
    return isReal(source->first, source->second);
  if (auto operand = dyn_cast<MicroscaledOp>(op))
    return isReal(operand.getDecoded(), index);
  if (isa<LoadOp>(op))
    return slicer.getMask(*Access::of(op), index);

  // Padding lies at the end of an axis, so a dot or a reduction along it gives a useful result
  // exactly if the first element on that axis is useful.
  if (auto dot = dyn_cast<DotOp>(op))
    return areFactorsReal(dot, index, builder.constant(0));
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    TileIndex source(index);
    source.insert(source.begin() + reduce.getAxis(), builder.constant(0));
    return isReal(reduce.getSources().front(), source);
  }

  if (isa<arith::SelectOp>(op)) {
    Expression isEither = builder.constant(0);
    for (Value arm : op->getOperands().drop_front())
      if (!matchPattern(arm, m_Constant()))
        isEither = builder.either(isEither, isReal(arm, index));
    return isEither->is(0) ? builder.constant(1) : isEither;
  }
  Expression areAll = builder.constant(1);
  if (op->hasTrait<OpTrait::Elementwise>() || isa<ScanOp>(op))
    for (Value operand : op->getOperands())
      areAll = builder.both(areAll, isReal(operand, index));
  return areAll;
}

/// Whether `use` is what a store writes, or what an atomic does whose result goes unused.
static bool isWrittenValue(OpOperand &use) {
  if (auto store = dyn_cast<StoreOp>(use.getOwner()))
    return &use == &store.getValueMutable();
  auto atomic = dyn_cast<AtomicRMWOp>(use.getOwner());
  return atomic && &use == &atomic.getValueMutable() && atomic->use_empty();
}

/// Follows the element through the uses that keep its index. Any other use may need it.
Expression PaddingAnalysis::isNeeded(Value value, Index index) {
  Expression isStored = builder.constant(0);
  SetVector<Value> reached;
  reached.insert(value);
  // A store's mask describes only the iteration that the store runs in, so it says nothing about a
  // value that was defined outside that loop.
  Block *home = value.getParentBlock();
  for (unsigned next = 0; next < reached.size(); ++next) {
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      auto dot = dyn_cast<DotOp>(user);
      auto loop = dyn_cast<scf::ForOp>(user->getParentOp());
      if (isWrittenValue(use) && user->getParentRegion()->isAncestor(home->getParent())) {
        isStored = builder.either(isStored, slicer.getMask(*Access::of(user), index));
      } else if (user->hasTrait<OpTrait::Elementwise>() ||
                 (dot && &use == &dot.getAccumulatorMutable())) {
        reached.insert_range(user->getResults());
      } else if (loop && isa<scf::YieldOp>(user) && loop->isAncestor(home->getParentOp())) {
        reached.insert(loop.getRegionIterArg(use.getOperandNumber()));
        reached.insert(loop.getResult(use.getOperandNumber()));
        home = loop->getBlock();
      } else {
        return builder.constant(1);
      }
    }
  }
  return isStored;
}

} // namespace ridge::autotune
