#include "lib/transforms/RangeMask.h"

#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge {

using arith::CmpIPredicate;

static RangeMask makeUnrestricted(Value mask) {
  return {SmallVector<RangeMask::Range, 2>(getShape(mask.getType()).size())};
}

/// How many of `start`, `start + 1`, ... (`size` in all) lie below `limit`, or at it if `orEqual`.
/// The difference is taken only where it is not negative, so as an unsigned number it is exact.
static Value countBelow(ImplicitLocOpBuilder &builder, Value start, Value limit, int64_t size,
                        bool orEqual) {
  auto constant = [&](int64_t value) { return makeInteger(builder, start.getType(), value); };
  Value room = builder.createOrFold<arith::SubIOp>(
      builder.createOrFold<arith::MaxSIOp>(limit, start), start);
  Value count = builder.createOrFold<arith::MinUIOp>(room, constant(size - orEqual));
  if (orEqual)
    count = builder.createOrFold<arith::SelectOp>(
        builder.createOrFold<arith::CmpIOp>(CmpIPredicate::sle, start, limit),
        builder.createOrFold<arith::AddIOp>(count, constant(1)), constant(0));
  Type i32 = builder.getI32Type();
  return count.getType() == i32 ? count : builder.createOrFold<arith::TruncIOp>(i32, count);
}

/// The same for a limit of zero and a start that is not negative, which most lower bounds have.
static Value countBelowZero(ImplicitLocOpBuilder &builder, Value start, bool orEqual) {
  if (!orEqual)
    return makeInteger(builder, builder.getI32Type(), 0);
  Value isZero = builder.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, start,
                                                     makeInteger(builder, start.getType(), 0));
  return builder.createOrFold<arith::ExtUIOp>(builder.getI32Type(), isZero);
}

/// The one axis along which `index` counts up by one, if it does nothing else.
static std::optional<unsigned> getCountingAxis(const StridedForm &index) {
  std::optional<unsigned> counting;
  for (auto [axis, stride] : llvm::enumerate(index.strides)) {
    if (!stride)
      continue;
    if (counting || getConstantIntValue(stride) != 1)
      return std::nullopt;
    counting = axis;
  }
  return index.rest ? std::nullopt : counting;
}

static std::optional<RangeMask> fromComparison(ImplicitLocOpBuilder &builder, arith::CmpIOp op,
                                               const StridedForms &indices,
                                               const AxisAnalysis &facts) {
  using enum CmpIPredicate;
  StridedForm index = indices.get(op.getLhs()), limit = indices.get(op.getRhs());
  auto startOf = [&](const StridedForm &form) {
    return form.start ? form.start : makeInteger(builder, getElementTypeOrSelf(op.getLhs()), 0);
  };
  RangeMask mask = makeUnrestricted(op);
  if (index.isUniform() && limit.isUniform()) {
    mask.condition =
        builder.createOrFold<arith::CmpIOp>(op.getPredicate(), startOf(index), startOf(limit));
    return mask;
  }

  if (!llvm::is_contained({slt, sle, sgt, sge}, op.getPredicate()))
    return std::nullopt;
  bool isUpper = op.getPredicate() == slt || op.getPredicate() == sle;
  bool isStrict = op.getPredicate() == slt || op.getPredicate() == sgt;
  Value indexTile = op.getLhs();
  if (index.isUniform()) {
    std::swap(index, limit);
    indexTile = op.getRhs();
    isUpper = !isUpper;
  }
  std::optional<unsigned> axis = getCountingAxis(index);
  if (!axis || !limit.isUniform())
    return std::nullopt;

  Value first = startOf(index), bound = startOf(limit);
  bool orEqual = isUpper != isStrict;
  RangeMask::Range &range = mask.ranges[*axis];
  (isUpper ? range.upper : range.lower) =
      getConstantIntValue(bound) == 0 && facts.get(indexTile).isNonNegative
          ? countBelowZero(builder, first, orEqual)
          : countBelow(builder, first, bound, getShape(op.getType())[*axis], orEqual);
  return mask;
}

template <typename CombineOp>
static Value tighten(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return a && b ? builder.createOrFold<CombineOp>(a, b) : a ? a : b;
}

static RangeMask intersect(ImplicitLocOpBuilder &builder, RangeMask a, const RangeMask &b) {
  for (auto [range, other] : llvm::zip_equal(a.ranges, b.ranges))
    range = {tighten<arith::MaxSIOp>(builder, range.lower, other.lower),
             tighten<arith::MinSIOp>(builder, range.upper, other.upper)};
  a.condition = tighten<arith::AndIOp>(builder, a.condition, b.condition);
  a.rest = tighten<arith::AndIOp>(builder, a.rest, b.rest);
  return a;
}

static std::optional<RangeMask> fromShapeOp(ImplicitLocOpBuilder &builder, Operation *op,
                                            const RangeMask &source) {
  std::optional<SmallVector<int>> axes = getSourceAxes(op);
  if (!axes || source.rest == op->getOperand(0))
    return std::nullopt;
  RangeMask mask{{}, source.condition, repeatShapeOp(builder, op, source.rest)};
  for (int axis : *axes)
    mask.ranges.push_back(axis < 0 ? RangeMask::Range() : source.ranges[axis]);
  return mask;
}

void RangeMasks::visit(Operation *op, const StridedForms &indices, const AxisAnalysis &facts) {
  if (op->getNumResults() != 1)
    return;
  Value result = op->getResult(0);
  if (!hasTileShape(result.getType()) || !getElementTypeOrSelf(result).isInteger(1))
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  std::optional<RangeMask> mask;
  if (isSplat(result))
    mask = RangeMask{makeUnrestricted(result).ranges, getSplatScalar(builder, result)};
  else if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    mask = fromComparison(builder, comparison, indices, facts);
  else if (isa<arith::AndIOp, arith::MulIOp>(op))
    mask = intersect(builder, get(op->getOperand(0)), get(op->getOperand(1)));
  else if (isa<BroadcastOp, ReshapeOp, PermuteOp>(op))
    mask = fromShapeOp(builder, op, get(op->getOperand(0)));
  if (mask)
    masks[result] = std::move(*mask);
}

RangeMask RangeMasks::get(Value mask) const {
  if (auto known = masks.find(mask); known != masks.end())
    return known->second;
  return {makeUnrestricted(mask).ranges, {}, mask};
}

} // namespace ridge
