#include "lib/analysis/Ranges.h"

#include "dialect/ridge/Ops.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using llvm::ConstantRange;

namespace ridge {

namespace {

class RangeFinder {
public:
  ConstantRange of(Value value) {
    Type type = getElementTypeOrSelf(value);
    unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
      return constant;
    std::optional<ConstantRange> range;
    if (--visitsLeft >= 0) {
      auto variable = dyn_cast<BlockArgument>(value);
      range = variable ? ofVariable(variable) : ofResult(value.getDefiningOp(), bits);
    }
    return range && !range->isEmptySet() ? *range : ConstantRange::getFull(bits);
  }

private:
  using Result = std::optional<ConstantRange>;

  Result ofResult(Operation *op, unsigned bits) {
    auto operand = [&](unsigned index) { return of(op->getOperand(index)); };
    auto binary = [&](ConstantRange (ConstantRange::*method)(const ConstantRange &) const) {
      return [&, method](Operation *) { return (operand(0).*method)(operand(1)); };
    };
    auto below = [&](int64_t end) { return ConstantRange(APInt(bits, 0), APInt(bits, end)); };
    return TypeSwitch<Operation *, Result>(op)
        .Case([&](ProgramIdOp) { return below(INT32_MAX); })
        .Case([&](NumProgramsOp) { return below(INT32_MAX).add(APInt(bits, 1)); })
        .Case([&](ArangeOp range) { return below(range.getType().getNumElements()); })
        .Case<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, AssumeOp>(
            [&](auto) { return operand(0); })
        .Case<arith::AddIOp>(binary(&ConstantRange::add))
        .Case<arith::SubIOp>(binary(&ConstantRange::sub))
        .Case<arith::MulIOp>(binary(&ConstantRange::multiply))
        .Case<arith::DivSIOp>(binary(&ConstantRange::sdiv))
        .Case<arith::RemSIOp>(binary(&ConstantRange::srem))
        .Case<arith::AndIOp>(binary(&ConstantRange::binaryAnd))
        .Case<arith::ShRSIOp>(binary(&ConstantRange::ashr))
        .Case<arith::ShRUIOp>(binary(&ConstantRange::lshr))
        .Case<arith::MinSIOp>(binary(&ConstantRange::smin))
        .Case<arith::MaxSIOp>(binary(&ConstantRange::smax))
        .Case<arith::MinUIOp>(binary(&ConstantRange::umin))
        .Case([&](arith::SelectOp) { return operand(1).unionWith(operand(2)); })
        .Case([&](JoinOp) { return operand(0).unionWith(operand(1)); })
        .Case([&](arith::ExtSIOp) { return operand(0).signExtend(bits); })
        .Case([&](arith::ExtUIOp) { return operand(0).zeroExtend(bits); })
        .Case([&](arith::TruncIOp) { return operand(0).truncate(bits); })
        .Default([](Operation *) { return std::nullopt; });
  }

  /// The induction variable of a loop, or a variable that each iteration adds to.
  Result ofVariable(BlockArgument variable) {
    auto loop = dyn_cast<scf::ForOp>(variable.getOwner()->getParentOp());
    if (!loop || loop.getUnsignedCmp() || !isa<IntegerType>(loop.getStep().getType()))
      return std::nullopt;
    APInt first = of(loop.getLowerBound()).getSignedMin();
    APInt end = of(loop.getUpperBound()).getSignedMax();
    if (first.sge(end))
      return std::nullopt;
    if (variable == loop.getInductionVar())
      return ConstantRange(first, end);

    auto next = loop.getTiedLoopYieldedValue(variable)->get().getDefiningOp<arith::AddIOp>();
    if (!next || !llvm::is_contained(next->getOperands(), variable))
      return std::nullopt;
    ConstantRange increment = of(next->getOperand(next.getLhs() == variable));
    APInt step = of(loop.getStep()).getSignedMin();
    APInt lastIteration =
        (end - first - 1).udiv(step.isStrictlyPositive() ? step.getZExtValue() : 1);
    constexpr unsigned kExactBits = 130;
    ConstantRange iterations(APInt::getZero(kExactBits), lastIteration.zext(kExactBits) + 1);
    ConstantRange way = increment.signExtend(kExactBits).multiply(iterations);
    return of(loop.getTiedLoopInit(variable)->get()).add(way.truncate(increment.getBitWidth()));
  }

  int visitsLeft = 48;
};

} // namespace

ConstantRange getRange(Value integer) { return RangeFinder().of(integer); }

bool excludesSignedWrap(Value tile) {
  ConstantRange range = getRange(tile);
  return !range.isFullSet() && !range.isSignWrappedSet();
}

bool canCountFrom(Value start, int64_t count) {
  APInt largest = getRange(start).getSignedMax();
  return largest.getSExtValue() <= llvm::maxIntN(largest.getBitWidth()) - (count - 1);
}

} // namespace ridge
