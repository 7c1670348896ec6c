#include "lib/transforms/RangeMask.h"

#include "lib/analysis/Ranges.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge {

using arith::CmpIPredicate;

/// Keeps a long chain of conjunctions from taking quadratic time or worse.
static constexpr size_t kMaxPending = 16;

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

/// Counts take fewer instructions in 32 bits.
static void narrowIfBothFit(ImplicitLocOpBuilder &builder, Value &start, Value &limit) {
  auto fits = [](Value value) { return getRange(value).getMinSignedBits() <= 32; };
  if (start.getType().isInteger(64) && fits(start) && fits(limit))
    for (Value *value : {&start, &limit})
      *value = builder.createOrFold<arith::TruncIOp>(builder.getI32Type(), *value);
}

static bool isLoopInvariant(Value value, Operation *user) {
  auto loop = user->getParentOfType<LoopLikeOpInterface>();
  return !loop || loop.isDefinedOutsideOfLoop(value);
}

/// In `2 * i + j < 2 * n` with a `j` of 0 or 1, only `2 * i` counts. Returns that part of `index`,
/// or all of it.
static Value dropField(Value index, Value limit, const AxisAnalysis &facts) {
  auto sum = index.getDefiningOp<arith::AddIOp>();
  for (int side = 0; sum && side < 2; ++side) {
    Value record = sum->getOperand(side);
    int64_t size =
        std::min(facts.get(record, 0).divisorAtEvery(1), facts.get(limit, 0).divisorAtEvery(1));
    if (getRange(sum->getOperand(1 - side)).getUnsignedMax().ult(size))
      return record;
  }
  return index;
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
  auto counting = index.getCounting();
  if (isUpper && isStrict && (!counting || counting->second > 1)) {
    indexTile = dropField(indexTile, indexTile == op.getLhs() ? op.getRhs() : op.getLhs(), facts);
    index = indices.get(indexTile);
    counting = index.getCounting();
  }
  if (!counting || !limit.isUniform())
    return std::nullopt;
  auto [axis, step] = *counting;
  if (index.getRisk(axis) != Risk::None || (step > 1 && !isUpper))
    return std::nullopt;

  Value first = startOf(index), bound = startOf(limit);
  int64_t size = getShape(op.getType())[axis] * step;
  bool isAligned = step == 1 && isAlignedRun(indexTile, axis, facts);
  bool mayWrap =
      !(step == 1 && isUnbrokenRun(indexTile, axis, facts)) && !canCountFrom(first, size);
  APInt leastBound = getRange(bound).getSignedMin();
  bool excludesWrapped =
      !isUpper && leastBound.getSExtValue() > llvm::minIntN(leastBound.getBitWidth()) + size;
  narrowIfBothFit(builder, first, bound);

  RangeMask::Range range;
  bool isZero = isZeroInteger(bound), orEqual = isUpper != isStrict;
  bool isNonNegative = isZero && getRange(first).isAllNonNegative();
  // An aligned run is negative throughout or nowhere, so one test of its start settles that.
  if (isZero && !isNonNegative && !isUpper && isAligned && facts.get(indexTile).isNonNegative &&
      isLoopInvariant(first, op))
    range.condition = builder.createOrFold<arith::CmpIOp>(sge, first, bound);
  (isUpper ? range.upper : range.lower) = isNonNegative || range.condition
                                              ? countBelowZero(builder, first, orEqual)
                                              : countBelow(builder, first, bound, size, orEqual);
  if (step > 1) {
    auto constant = [&](int64_t value) {
      return makeInteger(builder, builder.getI32Type(), value);
    };
    range.upper = builder.createOrFold<arith::DivUIOp>(
        builder.createOrFold<arith::AddIOp>(range.upper, constant(step - 1)), constant(step));
  }
  if (mayWrap)
    mask.pending.push_back({axis, index.start, size, range, excludesWrapped, op});
  else
    mask.ranges[axis] = range;
  return mask;
}

template <typename CombineOp>
static Value tighten(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return a && b ? builder.createOrFold<CombineOp>(a, b) : a ? a : b;
}

static RangeMask::Range intersect(ImplicitLocOpBuilder &builder, RangeMask::Range a,
                                  RangeMask::Range b) {
  return {tighten<arith::MaxSIOp>(builder, a.lower, b.lower),
          tighten<arith::MinSIOp>(builder, a.upper, b.upper),
          tighten<arith::AndIOp>(builder, a.condition, b.condition)};
}

/// A range turns off the indices that have wrapped if it has an upper bound. That is right if a
/// lower bound turns them off too, or if they are offsets of the access, which must not wrap.
void RangeMask::settle(ImplicitLocOpBuilder &builder, const StridedForm &pointers) {
  for (Pending each : pending) {
    bool hasUpper = false, excludesWrapped = false;
    for (const Pending &other : pending) {
      if (other.axis == each.axis && other.start == each.start && other.span == each.span) {
        hasUpper |= other.range.upper != nullptr;
        excludesWrapped |= other.excludesWrapped;
      }
    }
    bool isOffsets = llvm::is_contained(pointers.runs, std::pair(each.start, each.span));
    if (!excludesWrapped && !(hasUpper && isOffsets)) {
      rest = tighten<arith::AndIOp>(builder, rest, each.tile);
      continue;
    }
    if (!hasUpper) {
      Type type = each.start.getType();
      Value largest = makeInteger(builder, type, llvm::maxIntN(type.getIntOrFloatBitWidth()));
      each.range.upper = countBelow(builder, each.start, largest, each.span, /*orEqual=*/true);
    }
    ranges[each.axis] = intersect(builder, ranges[each.axis], each.range);
  }
  pending.clear();
}

static RangeMask intersect(ImplicitLocOpBuilder &builder, RangeMask a, const RangeMask &b) {
  for (auto [range, other] : llvm::zip_equal(a.ranges, b.ranges))
    range = intersect(builder, range, other);
  for (const RangeMask::Pending &each : b.pending) {
    if (a.pending.size() < kMaxPending)
      a.pending.push_back(each);
    else
      a.rest = tighten<arith::AndIOp>(builder, a.rest, each.tile);
  }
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
  for (RangeMask::Pending each : source.pending) {
    each.axis = llvm::find(*axes, int(each.axis)) - axes->begin();
    each.tile = repeatShapeOp(builder, op, each.tile);
    mask.pending.push_back(each);
  }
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
  else if (isRearrangement(op))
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
