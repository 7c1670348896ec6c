#include "lib/analysis/Bounds.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge {

/// Reads `min(max(limit, start) - start, size)`.
static Comparison readCount(Value count, unsigned axis, int64_t size, bool isLower) {
  Comparison opaque{axis, isLower, nullptr, getAsOpFoldResult(count)};
  auto clamp = count.getDefiningOp<arith::MinUIOp>();
  if (!clamp || getConstantIntValue(clamp.getRhs()) != size)
    return opaque;
  Value room = clamp.getLhs(), start;
  if (auto difference = room.getDefiningOp<arith::SubIOp>())
    std::tie(room, start) = std::pair<Value, Value>(difference.getLhs(), difference.getRhs());
  auto larger = room.getDefiningOp<arith::MaxSIOp>();
  if (!larger)
    return opaque;
  for (unsigned side : {0, 1}) {
    Value operand = larger.getOperand(side);
    if (start ? operand == start : isZeroInteger(operand))
      return {axis, isLower, start, getAsOpFoldResult(larger.getOperand(1 - side))};
  }
  return opaque;
}

static void addUpper(Bounds &bounds, Value upper, unsigned axis, int64_t size) {
  auto select = upper.getDefiningOp<arith::SelectOp>();
  if (select && isZeroInteger(select.getFalseValue())) {
    bounds.conditions.push_back(select.getCondition());
    addUpper(bounds, select.getTrueValue(), axis, size);
  } else if (auto both = upper.getDefiningOp<arith::MinSIOp>()) {
    for (Value part : both.getOperands())
      addUpper(bounds, part, axis, size);
  } else if (getConstantIntValue(upper) != size) {
    bounds.comparisons.push_back(readCount(upper, axis, size, /*isLower=*/false));
  }
}

/// The `x` in `x == 0 ? 1 : 0`, which counts how many of `x`, `x + 1`, ... are not positive if `x`
/// is not negative; else null.
static Value readZeroTest(Value count, const AxisAnalysis &facts) {
  auto widening = count.getDefiningOp<arith::ExtUIOp>();
  auto test = widening ? widening.getIn().getDefiningOp<arith::CmpIOp>() : nullptr;
  bool matches = test && test.getPredicate() == arith::CmpIPredicate::eq &&
                 isZeroInteger(test.getRhs()) && test.getLhs().getType() == count.getType() &&
                 facts.get(test.getLhs()).isNonNegative;
  return matches ? test.getLhs() : Value();
}

static void addLower(Bounds &bounds, Value lower, unsigned axis, int64_t size,
                     const AxisAnalysis &facts) {
  if (auto both = lower.getDefiningOp<arith::MaxSIOp>()) {
    for (Value part : both.getOperands())
      addLower(bounds, part, axis, size, facts);
  } else if (Value start = readZeroTest(lower, facts)) {
    bounds.comparisons.push_back({axis, true, start, IntegerAttr::get(start.getType(), 1)});
  } else if (!isZeroInteger(lower)) {
    bounds.comparisons.push_back(readCount(lower, axis, size, /*isLower=*/true));
  }
}

Bounds::Bounds(const Access &access, const AxisAnalysis &facts) {
  for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
    addUpper(*this, upper, axis, access.shape()[axis]);
    addLower(*this, lower, axis, access.shape()[axis], facts);
  }
}

} // namespace ridge
