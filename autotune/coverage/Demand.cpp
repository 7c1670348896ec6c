#include "autotune/coverage/Demand.h"

#include "autotune/coverage/Polynomial.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;

static Expression getAnyPosition(ExpressionBuilder &builder) {
  return builder.coordinate({Coordinate::Kind::Index, kAnyAxis}, INT32_MAX);
}

Expression makeUndecided(ExpressionBuilder &builder, Expression cause) {
  Expression unknown = builder.symbol({Coordinate::Kind::Unknown, 0}, {});
  return builder.data(builder.add(builder.add(cause, getAnyPosition(builder)), unknown), {0, 1});
}

SmallVector<Expression> getConjuncts(Expression condition) {
  auto isAnd = [](Expression part) { return part->kind == Kind::And; };
  return llvm::filter_to_vector(listParts(condition, isAnd),
                                [&](Expression part) { return !isAnd(part) && !part->is(1); });
}

namespace {

class DemandAnalysis {
public:
  DemandAnalysis(Slicer &slicer, Block *home)
      : slicer(slicer), builder(slicer.getBuilder()), home(home) {}

  Expression get(Value value, ArrayRef<Expression> index);

private:
  using Index = ArrayRef<Expression>;

  Expression getThrough(OpOperand &use, Index index);
  Expression getThroughShape(OpOperand &use, Index index);
  Expression getThroughYield(OpOperand &use, Index index);
  Expression getOfResults(Operation *op, Index index);
  Expression getMaskIn(Value factor, Index index);
  Expression relax(Expression condition);
  Expression either(Expression a, Expression b);

  Slicer &slicer;
  ExpressionBuilder &builder;
  /// Where the element is made.
  Block *home;
  llvm::BumpPtrAllocator indices;
  DenseMap<std::pair<Value, Index>, Expression> known;
};

} // namespace

Expression DemandAnalysis::get(Value value, Index index) {
  if (Expression result = known.lookup({value, index}))
    return result;
  std::pair key(value, index.copy(indices));
  // A way round a loop and back to the value adds no demand.
  Expression demand = known[key] = builder.constant(0);
  for (OpOperand &use : value.getUses())
    if (!demand->is(1))
      demand = either(demand, getThrough(use, index));
  return known[key] = demand;
}

/// Keeps what both sides ask for as conditions of their own.
Expression DemandAnalysis::either(Expression a, Expression b) {
  if (a->is(0) || b->is(0))
    return builder.either(a, b);
  SmallVector<Expression> first = getConjuncts(a), second = getConjuncts(b);
  Expression common = a = b = builder.constant(1);
  for (Expression part : first) {
    Expression &into = llvm::is_contained(second, part) ? common : a;
    into = builder.both(into, part);
  }
  for (Expression part : second)
    if (!llvm::is_contained(first, part))
      b = builder.both(b, part);
  return builder.both(common, builder.either(a, b));
}

/// Leaves out what does not depend on the element's own position, or is decided by values.
Expression DemandAnalysis::relax(Expression condition) {
  Expression result = builder.constant(1);
  for (Expression part : getConjuncts(condition)) {
    bool isSpread = part->indexAxes >> kAnyAxis;
    if (part->usesUnknown || (part->indexAxes & ~(1U << kAnyAxis)) == 0)
      continue;
    if (isSpread)
      part = makeUndecided(builder, part);
    result = builder.both(result, part);
  }
  return result;
}

Expression DemandAnalysis::getOfResults(Operation *op, Index index) {
  Expression demand = builder.constant(0);
  for (Value result : op->getResults())
    demand = either(demand, get(result, index));
  return demand;
}

/// Where `factor`, if it is a mask turned into numbers, is not zero.
Expression DemandAnalysis::getMaskIn(Value factor, Index index) {
  auto result = dyn_cast<OpResult>(factor);
  if (getElementTypeOrSelf(factor).isInteger(1))
    return relax(slicer.get(factor, index));
  if (auto source = result ? slicer.getSource(result, index) : std::nullopt)
    return getMaskIn(source->first, source->second);
  if (result && isa<arith::UIToFPOp, arith::SIToFPOp, arith::ExtUIOp>(result.getOwner()))
    return getMaskIn(result.getOwner()->getOperand(0), index);
  return builder.constant(1);
}

Expression DemandAnalysis::getThroughShape(OpOperand &use, Index index) {
  Operation *op = use.getOwner();
  TileIndex result(index);
  if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    for (auto [position, from, to] :
         llvm::zip(result, getShape(use.get().getType()), broadcast.getType().getShape()))
      if (from != to)
        position = getAnyPosition(builder);
  } else if (auto permute = dyn_cast<PermuteOp>(op)) {
    for (auto [position, axis] : llvm::zip(result, permute.getOrder()))
      position = index[axis];
  } else if (auto reshape = dyn_cast<ReshapeOp>(op); reshape && reshape.getSourceAxes()) {
    result.clear();
    std::optional<SmallVector<int>> axes = reshape.getSourceAxes();
    for (int axis : *axes)
      result.push_back(axis < 0 ? builder.constant(0) : index[axis]);
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    result.erase(result.begin() + reduce.getAxis());
  } else if (auto dot = dyn_cast<DotOp>(op)) {
    if (&use != &dot.getAccumulatorMutable())
      result[result.size() - (&use == &dot.getLhsMutable() ? 1 : 2)] = getAnyPosition(builder);
  } else if (auto operand = dyn_cast<MicroscaledOp>(op)) {
    // The codes and the scales are needed as far as the decoded tile needs them.
    if (use.get() != operand.getDecoded())
      return builder.constant(0);
  } else {
    return builder.constant(1);
  }
  return getOfResults(op, result);
}

Expression DemandAnalysis::getThroughYield(OpOperand &use, Index index) {
  Operation *parent = use.getOwner()->getParentOp();
  if (!isa<scf::ForOp, scf::IfOp>(parent))
    return builder.constant(1);
  Expression demand = get(parent->getResult(use.getOperandNumber()), index);
  auto loop = dyn_cast<scf::ForOp>(parent);
  if (!loop)
    return demand;
  // A mask in a later iteration says nothing about this one.
  Expression later = get(loop.getRegionIterArg(use.getOperandNumber()), index);
  bool isOfIteration = later->loopDepth > slicer.getLoop(loop).coordinate.number;
  return either(demand, isOfIteration ? builder.constant(1) : later);
}

Expression DemandAnalysis::getThrough(OpOperand &use, Index index) {
  Operation *op = use.getOwner();
  // Only the loops around the element have iterations that its demand can speak of.
  auto within = [&](Expression condition) {
    auto loop = op->getParentOfType<LoopLikeOpInterface>();
    while (loop && !loop->isAncestor(home->getParentOp())) {
      if (condition->loopDepth > slicer.getLoop(loop).coordinate.number)
        return builder.constant(1);
      loop = loop->getParentOfType<LoopLikeOpInterface>();
    }
    return relax(condition);
  };

  if (isa<StoreOp, AtomicRMWOp>(op) && use.get().getType() == Access::of(op)->type)
    return within(slicer.getMask(*Access::of(op), index));
  if (isa<scf::YieldOp>(op))
    return getThroughYield(use, index);
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() == 0 ||
      getShape(op->getResult(0).getType()) != getShape(use.get().getType()))
    return getThroughShape(use, index);

  Expression demand = getOfResults(op, index);
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && use.getOperandNumber() > 0 && isa<ShapedType>(select.getCondition().getType())) {
    Expression condition = slicer.get(select.getCondition(), index);
    return builder.both(
        demand, within(use.getOperandNumber() == 1 ? condition : builder.negate(condition)));
  }
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return builder.both(demand,
                        within(getMaskIn(op->getOperand(1 - use.getOperandNumber()), index)));
  return demand;
}

Expression getDemand(Slicer &slicer, Value value, ArrayRef<Expression> index) {
  if (index.empty())
    return slicer.getBuilder().constant(1);
  return DemandAnalysis(slicer, value.getParentBlock()).get(value, index);
}

} // namespace ridge::autotune
