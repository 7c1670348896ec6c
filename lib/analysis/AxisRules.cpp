#include "lib/analysis/AxisRules.h"

#include "lib/analysis/Ranges.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge {

static constexpr int64_t kMaxDivisor = AxisFacts::kMaxDivisor;

/// A larger factor or term belongs to a hash rather than an index, and is meant to overflow.
static constexpr int64_t kMaxIndexFactor = 1 << 16, kMaxIndexTerm = 1 << 24;

int64_t getPowerOfTwoDivisor(int64_t value) {
  return int64_t{1} << llvm::countr_zero<uint64_t>(value | kMaxDivisor);
}

/// The distance between contiguous values.
static int64_t getUnit(Type type) {
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(type));
  return pointer ? getElementBytes(pointer.getPointee()) : 1;
}

static int64_t getAxisSize(Type type, unsigned axis) {
  return getShape(type).empty() ? 1 : getShape(type)[axis];
}

ValueFacts getTrivialFacts(Type type) {
  return {SmallVector<AxisFacts, 2>(std::max<size_t>(getShape(type).size(), 1),
                                    {.divisibility = getUnit(type)})};
}

static ValueFacts getUniformFacts(Type type, int64_t divisor, bool isNonNegative) {
  ValueFacts facts = getTrivialFacts(type);
  for (auto [axis, along] : llvm::enumerate(facts.axes))
    along = {1, getAxisSize(type, axis), divisor};
  facts.isNonNegative = isNonNegative;
  return facts;
}

static int64_t getDivisorOfAll(const ValueFacts &facts, int64_t unit) {
  int64_t divisor = 1;
  for (const AxisFacts &along : facts.axes)
    divisor = std::max(divisor, along.divisorAtEvery(1, unit));
  return divisor;
}

/// The same facts, for runs of at most `length`.
static AxisFacts shorten(AxisFacts facts, int64_t length, int64_t unit = 1) {
  return {std::min(facts.contiguity, length), std::min(facts.constancy, length),
          facts.divisorAtEvery(length, unit)};
}

AxisFacts signExtend(AxisFacts facts, Value integer) {
  if (facts.contiguity > facts.divisibility && getElementBytes(integer.getType()) < 8 &&
      !excludesSignedWrap(integer))
    facts.contiguity = facts.divisibility;
  return facts;
}

/// The facts of a value that takes each aligned run of `length` from `a` or from `b`.
static AxisFacts either(AxisFacts a, AxisFacts b, int64_t length, int64_t unit) {
  int64_t contiguity = std::min({a.contiguity, b.contiguity, length});
  return {contiguity, std::min({a.constancy, b.constancy, length}),
          std::min(a.divisorAtEvery(contiguity, unit), b.divisorAtEvery(contiguity, unit))};
}

ValueFacts getCommonFacts(const ValueFacts &first, const ValueFacts &second, Type type) {
  ValueFacts common{.isNonNegative = first.isNonNegative && second.isNonNegative};
  for (auto [a, b] : llvm::zip_equal(first.axes, second.axes))
    common.axes.push_back(either(a, b, kMaxTileElements, getUnit(type)));
  return common;
}

//===----------------------------------------------------------------------===//
// Elementwise ops, one axis at a time
//===----------------------------------------------------------------------===//

/// The longest runs in which `counter` counts up from a multiple of the run's length while `other`
/// stays at such a multiple. No multiple of `other` falls inside one, except at its start.
static int64_t getRunBetweenMultiples(AxisFacts counter, AxisFacts other) {
  return std::min(
      {counter.contiguity, counter.divisibility, other.constancy, other.divisorAtEvery(1)});
}

static int64_t getRunOfSum(AxisFacts a, AxisFacts b) {
  return std::max(std::min(a.contiguity, b.constancy), std::min(a.constancy, b.contiguity));
}

/// For ops whose result keeps the trailing zeros that both operands have; `a` counts in `unit`s.
static AxisFacts combine(AxisFacts a, AxisFacts b, int64_t contiguity, int64_t unit = 1) {
  return {contiguity, std::min(a.constancy, b.constancy),
          std::min(a.divisorAtEvery(contiguity, unit), b.divisorAtEvery(contiguity) * unit)};
}

static AxisFacts multiply(AxisFacts a, AxisFacts b) {
  return {1, std::min(a.constancy, b.constancy),
          std::min(a.divisorAtEvery(1) * b.divisorAtEvery(1), kMaxDivisor)};
}

static AxisFacts divide(AxisFacts a, AxisFacts b, std::optional<int64_t> divisor, bool floors) {
  AxisFacts result{1, std::min(a.constancy, b.constancy), 1};
  if (floors)
    result.constancy = std::max(result.constancy, getRunBetweenMultiples(a, b));
  if (divisor > 0 && llvm::isPowerOf2_64(*divisor))
    result.divisibility = std::max<int64_t>(a.divisorAtEvery(1) / *divisor, 1);
  return result;
}

static AxisFacts maskBits(AxisFacts a, AxisFacts b, std::optional<int64_t> mask) {
  int64_t keptRun = mask ? getPowerOfTwoDivisor(~*mask) : 1;
  int64_t contiguity = std::min({a.contiguity, a.divisibility, keptRun});
  return {contiguity, std::min(a.constancy, b.constancy),
          std::max(a.divisorAtEvery(contiguity), b.divisorAtEvery(1))};
}

static AxisFacts compare(arith::CmpIPredicate predicate, AxisFacts a, AxisFacts b) {
  using enum arith::CmpIPredicate;
  int64_t constancy = std::min(a.constancy, b.constancy);
  if (llvm::is_contained({slt, ult, sge, uge}, predicate))
    constancy = std::max(constancy, getRunBetweenMultiples(a, b));
  if (llvm::is_contained({sgt, ugt, sle, ule}, predicate))
    constancy = std::max(constancy, getRunBetweenMultiples(b, a));
  return {1, constancy, 1};
}

/// 2 to the power of a constant shift amount.
static std::optional<int64_t> getShiftFactor(Operation *shift) {
  std::optional<int64_t> amount = getConstantIntValue(shift->getOperand(1));
  if (!amount || *amount < 0 || *amount > llvm::Log2_64(kMaxDivisor))
    return std::nullopt;
  return int64_t{1} << *amount;
}

static AxisFacts inferAlong(Operation *op, ArrayRef<ValueFacts> operands, unsigned axis) {
  Type type = op->getResult(0).getType();
  int64_t size = getAxisSize(type, axis), unit = getUnit(type);
  // Only a select's condition can be a scalar beside tiles.
  SmallVector<AxisFacts, 3> in;
  AxisFacts opaque{1, size, unit};
  for (auto [operand, facts] : llvm::zip_equal(op->getOperands(), operands)) {
    in.push_back(getShape(operand.getType()).empty()
                     ? AxisFacts{1, size, facts.axes[0].divisibility}
                     : facts.axes[axis]);
    opaque.constancy = std::min(opaque.constancy, in.back().constancy);
  }
  AxisFacts a = in.front(), b = in.back();
  if (isa<AddPtrOp>(op))
    b = signExtend(b, op->getOperand(1));
  // Signed division rounds toward zero, which breaks the runs of a negative dividend.
  bool floors = operands[0].isNonNegative || isa<arith::DivUIOp, arith::RemUIOp>(op);

  return TypeSwitch<Operation *, AxisFacts>(op)
      .Case<arith::AddIOp, AddPtrOp>([&](auto) { return combine(a, b, getRunOfSum(a, b), unit); })
      .Case([&](arith::SubIOp) { return combine(a, b, std::min(a.contiguity, b.constancy)); })
      .Case([&](arith::MulIOp) { return multiply(a, b); })
      .Case<arith::DivSIOp, arith::DivUIOp>([&](auto division) {
        return divide(a, b, getConstantIntValue(division.getRhs()), floors);
      })
      .Case<arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return combine(a, b, floors ? getRunBetweenMultiples(a, b) : 1); })
      .Case([&](arith::ShLIOp) {
        return multiply(a, {1, b.constancy, getShiftFactor(op).value_or(1)});
      })
      .Case<arith::ShRSIOp, arith::ShRUIOp>([&](auto) {
        std::optional<int64_t> factor = getShiftFactor(op);
        return factor ? divide(a, {1, size, *factor}, factor, /*floors=*/true) : opaque;
      })
      .Case([&](arith::AndIOp mask) { return maskBits(a, b, getConstantIntValue(mask.getRhs())); })
      .Case<arith::OrIOp, arith::XOrIOp>([&](auto) {
        return combine(a, b, std::max(getRunBetweenMultiples(a, b), getRunBetweenMultiples(b, a)));
      })
      .Case<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(
          [&](auto) { return combine(a, b, 1); })
      .Case([&](arith::CmpIOp comparison) { return compare(comparison.getPredicate(), a, b); })
      .Case([&](arith::SelectOp) { return either(in[1], b, a.constancy, unit); })
      .Case([&](arith::ExtSIOp extension) { return signExtend(a, extension.getIn()); })
      .Case([&](arith::TruncIOp) { return a; })
      .Case([&](arith::ExtUIOp) {
        // A run that passes from -1 to 0 is torn apart.
        int64_t run = getRange(op->getOperand(0)).isAllNonNegative() ? size : a.divisibility;
        return AxisFacts{std::min(a.contiguity, run), a.constancy, a.divisibility};
      })
      .Case([&](PtrCastOp cast) {
        int64_t sourceUnit = getUnit(cast.getSource().getType());
        return sourceUnit == unit ? a : AxisFacts{1, a.constancy, a.divisorAtEvery(1, sourceUnit)};
      })
      .Case([&](AssumeOp assume) {
        auto promised = [&](std::optional<ArrayRef<int64_t>> values, int64_t limit) {
          return values ? std::min((*values)[axis], limit) : 1;
        };
        return AxisFacts{std::max(a.contiguity, promised(assume.getContiguity(), size)),
                         std::max(a.constancy, promised(assume.getConstancy(), size)),
                         std::max(a.divisibility, promised(assume.getDivisibility(), kMaxDivisor))};
      })
      .Default(opaque);
}

static bool inferNonNegative(Operation *op, ArrayRef<ValueFacts> operands) {
  bool first = operands.front().isNonNegative, last = operands.back().isNonNegative;
  std::optional<int64_t> constant = getConstantIntValue(op->getOperands().back());
  return TypeSwitch<Operation *, bool>(op)
      .Case<arith::AddIOp, arith::OrIOp, arith::XOrIOp>(
          [&](auto) { return first && last && constant <= kMaxIndexTerm; })
      .Case([&](arith::MinSIOp) { return first && last; })
      .Case([&](arith::MulIOp) { return first && constant >= 0 && constant <= kMaxIndexFactor; })
      .Case([&](arith::DivSIOp) { return first && constant.value_or(1) > 0; })
      .Case<arith::RemSIOp, arith::DivUIOp, arith::RemUIOp, arith::ShRSIOp, arith::ShRUIOp,
            arith::ExtSIOp, AssumeOp>([&](auto) { return first; })
      .Case<arith::MaxSIOp, arith::MinUIOp, arith::AndIOp>([&](auto) { return first || last; })
      .Case([&](arith::SelectOp) { return operands[1].isNonNegative && last; })
      .Case([&](arith::ExtUIOp) { return true; })
      .Default(false);
}

static ValueFacts inferElementwise(Operation *op, ArrayRef<ValueFacts> operands) {
  Type type = op->getResult(0).getType();
  ValueFacts facts = getTrivialFacts(type);
  for (auto [axis, along] : llvm::enumerate(facts.axes))
    along = inferAlong(op, operands, axis);

  // Unlike 32-bit indices, 8- and 16-bit integers often overflow. So a contiguous run is kept only
  // if it is aligned, and hence cannot contain the point at which the type wraps.
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (integer && integer.getWidth() < 32) {
    for (AxisFacts &along : facts.axes) {
      int64_t run = std::min(along.divisibility, int64_t{1} << (integer.getWidth() - 1));
      along = {std::min(along.contiguity, run), along.constancy, along.divisorAtEvery(run)};
    }
    return facts;
  }
  facts.isNonNegative = inferNonNegative(op, operands);
  return facts;
}

//===----------------------------------------------------------------------===//
// Ops that change the shape
//===----------------------------------------------------------------------===//

static ValueFacts inferBroadcast(BroadcastOp op, ValueFacts facts) {
  for (auto [axis, along] : llvm::enumerate(facts.axes))
    if (op.getSource().getType().getDimSize(axis) == 1)
      along.constancy = op.getType().getDimSize(axis);
  return facts;
}

static unsigned getInnermostLongAxis(RankedTensorType tile) {
  unsigned axis = tile.getRank() - 1;
  while (axis > 0 && tile.getDimSize(axis) == 1)
    --axis;
  return axis;
}

static ValueFacts inferReshape(ReshapeOp op, const ValueFacts &source) {
  int64_t unit = getUnit(op.getType());
  ValueFacts facts{.isNonNegative = source.isNonNegative};
  facts.axes.assign(op.getType().getRank(), {1, 1, getDivisorOfAll(source, unit)});
  if (std::optional<SmallVector<int>> sourceAxes = op.getSourceAxes()) {
    for (auto [along, sourceAxis] : llvm::zip_equal(facts.axes, *sourceAxes))
      if (sourceAxis >= 0)
        along = source.axes[sourceAxis];
    return facts;
  }
  unsigned axis = getInnermostLongAxis(op.getType());
  facts.axes[axis] = shorten(source.axes[getInnermostLongAxis(op.getSource().getType())],
                             op.getType().getDimSize(axis), unit);
  return facts;
}

static ValueFacts inferPermute(PermuteOp op, const ValueFacts &source) {
  auto axes =
      llvm::map_to_vector<2>(op.getOrder(), [&](int32_t axis) { return source.axes[axis]; });
  return {axes, source.isNonNegative};
}

ValueFacts inferFacts(Operation *op, ArrayRef<ValueFacts> operands) {
  Value result = op->getResult(0);
  Type type = result.getType();
  if (std::optional<int64_t> constant = getConstantIntValue(result))
    return getUniformFacts(type, getPowerOfTwoDivisor(*constant), *constant >= 0);
  if (SplatElementsAttr constant; matchPattern(result, m_Constant(&constant)))
    return getUniformFacts(type, 1, false);

  return TypeSwitch<Operation *, ValueFacts>(op)
      .Case<ProgramIdOp, NumProgramsOp>([&](auto) { return getUniformFacts(type, 1, true); })
      .Case([&](ArangeOp) { return ValueFacts{{{getAxisSize(type, 0), 1, kMaxDivisor}}, true}; })
      .Case([&](SplatOp) {
        return getUniformFacts(type, operands[0].axes[0].divisibility, operands[0].isNonNegative);
      })
      .Case([&](BroadcastOp broadcast) { return inferBroadcast(broadcast, operands[0]); })
      .Case([&](ReshapeOp reshape) { return inferReshape(reshape, operands[0]); })
      .Case([&](PermuteOp permute) { return inferPermute(permute, operands[0]); })
      .Default([&](Operation *) {
        bool isElementwise = op->hasTrait<OpTrait::Elementwise>() && !operands.empty();
        return isElementwise ? inferElementwise(op, operands) : getTrivialFacts(type);
      });
}

} // namespace ridge
