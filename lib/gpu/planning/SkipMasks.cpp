#include "lib/analysis/Ranges.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_SKIPMASKS
#include "lib/gpu/Passes.h.inc"

using arith::CmpIPredicate;

/// With fewer elements in each thread, the test costs as much as the mask.
static constexpr unsigned kMinRegisters = 16;
/// Keeps the spans of sums and products far from overflow.
static constexpr int64_t kMaxSpan = 1 << 24;
/// Bounds the work on an expression that uses its parts many times.
static constexpr int kMaxVisits = 128;

namespace {

/// Builds a scalar test that is sufficient for all elements of a mask to have one value.
class UniformityTest {
public:
  explicit UniformityTest(Operation *before) : b(before->getLoc(), before) {}

  /// Null if the mask has no such test.
  Value build(Value mask, bool expected) {
    if (--visitsLeft < 0 || !mask.getDefiningOp())
      return nullptr;
    if (isSplat(mask))
      return b.createOrFold<arith::XOrIOp>(getSplatScalar(b, mask),
                                           makeInteger(b, b.getI1Type(), !expected));
    Operation *op = mask.getDefiningOp();
    if (isRearrangement(op))
      return build(op->getOperand(0), expected);
    if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
      return build(op->getOperand(0), !expected);
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compare(expected ? comparison.getPredicate()
                              : arith::invertPredicate(comparison.getPredicate()),
                     comparison.getLhs(), comparison.getRhs());
    if (!isa<arith::AndIOp, arith::OrIOp>(op))
      return nullptr;
    Value first = build(op->getOperand(0), expected), second = build(op->getOperand(1), expected);
    bool needsBoth = isa<arith::AndIOp>(op) == expected;
    if (!first || !second)
      return needsBoth ? nullptr : first ? first : second;
    return needsBoth ? both(first, second) : b.createOrFold<arith::OrIOp>(first, second);
  }

private:
  /// If `holds`, each element of a tile is `least` plus at most `span`, in wrapping arithmetic.
  struct Interval {
    Value least;
    int64_t span;
    Value holds;
  };

  Value both(Value first, Value second) {
    return first && second ? b.createOrFold<arith::AndIOp>(first, second) : first ? first : second;
  }

  Value add(Value scalar, int64_t constant) {
    return b.createOrFold<arith::AddIOp>(scalar, makeInteger(b, scalar.getType(), constant));
  }

  /// Holds if `least` is the least as a signed number too.
  Value excludeWrap(const Interval &interval) {
    auto [least, span, holds] = interval;
    if (canCountFrom(least, span + 1))
      return holds;
    int64_t limit = llvm::maxIntN(least.getType().getIntOrFloatBitWidth()) - span;
    return both(holds, b.createOrFold<arith::CmpIOp>(CmpIPredicate::sle, least,
                                                     makeInteger(b, least.getType(), limit)));
  }

  std::optional<Interval> bound(Value tile) {
    Operation *op = tile.getDefiningOp();
    Type type = getElementTypeOrSelf(tile);
    if (--visitsLeft < 0 || !op || !(type.isInteger(32) || type.isInteger(64)))
      return std::nullopt;
    if (isSplat(tile))
      return Interval{getSplatScalar(b, tile), 0};
    if (auto range = dyn_cast<ArangeOp>(op))
      return Interval{makeInteger(b, type, 0), range.getType().getNumElements() - 1};
    if (isRearrangement(op) || isa<AssumeOp>(op))
      return bound(op->getOperand(0));
    if (!isa<arith::ExtSIOp, arith::AddIOp, arith::SubIOp, arith::DivSIOp>(op))
      return std::nullopt;

    std::optional<Interval> x = bound(op->getOperand(0));
    if (x && isa<arith::ExtSIOp>(op))
      return Interval{extendTo64(b, x->least), x->span, excludeWrap(*x)};
    std::optional<Interval> y = x ? bound(op->getOperand(1)) : std::nullopt;
    if (!y || x->span + y->span > kMaxSpan)
      return std::nullopt;
    if (isa<arith::DivSIOp>(op)) {
      APInt divisor;
      if (!matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
          !divisor.isStrictlyPositive())
        return std::nullopt;
      return Interval{b.createOrFold<arith::DivSIOp>(x->least, y->least),
                      llvm::divideCeilSigned(x->span, divisor.getSExtValue()), excludeWrap(*x)};
    }
    Value least = isa<arith::AddIOp>(op)
                      ? b.createOrFold<arith::AddIOp>(x->least, y->least)
                      : add(b.createOrFold<arith::SubIOp>(x->least, y->least), -y->span);
    return Interval{least, x->span + y->span, both(x->holds, y->holds)};
  }

  Value compare(CmpIPredicate predicate, Value lhs, Value rhs) {
    using enum CmpIPredicate;
    if (predicate == sgt || predicate == sge)
      return compare(predicate == sgt ? slt : sle, rhs, lhs);
    std::optional<Interval> low = bound(lhs), high = bound(rhs);
    if (!low || !high || (predicate != slt && predicate != sle))
      return nullptr;
    Value isExact = both(excludeWrap(*low), excludeWrap(*high));
    return both(isExact,
                b.createOrFold<arith::CmpIOp>(predicate, add(low->least, low->span), high->least));
  }

  ImplicitLocOpBuilder b;
  int visitsLeft = kMaxVisits;
};

/// Repeats, at `builder`, the computations on tiles that lead to `value` within `block`.
void cloneMask(OpBuilder &builder, Value value, Block *block, IRMapping &copies) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != block || !hasLayout(value.getType()) || copies.contains(value) ||
      !(isa<ArangeOp, SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(op) ||
        (op->hasTrait<OpTrait::Elementwise>() && isPure(op))))
    return;
  for (Value operand : op->getOperands())
    cloneMask(builder, operand, block, copies);
  builder.clone(*op, copies);
}

void skipIfUniform(arith::SelectOp select) {
  // The side that is a constant is the exception. If both are, it is the one that is not zero.
  auto getRank = [](Value side) {
    return !isSplat(side) ? 2 : matchPattern(side, m_AnyZeroFloat());
  };
  int onTrue = getRank(select.getTrueValue()), onFalse = getRank(select.getFalseValue());
  if (onTrue == onFalse)
    return;
  Value usual = onTrue > onFalse ? select.getTrueValue() : select.getFalseValue();
  // A bias of zero is not worth a register for each element, so its sum goes into the branches too.
  Operation *last = select;
  if (isSplat(usual) && select->hasOneUse() && isa<arith::AddFOp>(*select->user_begin()) &&
      select->user_begin()->getBlock() == select->getBlock())
    last = *select->user_begin();
  Value isUniform = UniformityTest(last).build(select.getCondition(), onTrue > onFalse);
  if (!isUniform)
    return;

  OpBuilder builder(last);
  auto branch = scf::IfOp::create(builder, select.getLoc(), select.getType(), isUniform,
                                  /*withElseRegion=*/true);
  last->replaceAllUsesWith(branch);
  for (Block *side : {branch.thenBlock(), branch.elseBlock()}) {
    builder.setInsertionPointToStart(side);
    IRMapping copies;
    if (side == branch.thenBlock()) {
      copies.map(select.getResult(), usual);
    } else {
      cloneMask(builder, select.getCondition(), select->getBlock(), copies);
      builder.clone(*select, copies);
    }
    if (last != select)
      builder.clone(*last, copies);
    scf::YieldOp::create(builder, select.getLoc(), copies.lookup(last->getResult(0)));
  }
}

struct SkipMasks : impl::SkipMasksBase<SkipMasks> {
  void runOnOperation() override {
    SmallVector<arith::SelectOp> selects;
    getOperation().walk([&](scf::ForOp loop) {
      if (llvm::none_of(*loop.getBody(), llvm::IsaPred<MmaOp, AsyncDotOp>))
        return;
      for (arith::SelectOp select : loop.getOps<arith::SelectOp>())
        if (hasLayout(select.getCondition().getType()) &&
            getElementTypeOrSelf(select.getType()).isF32() &&
            getLayout(select).numRegisters() >= kMinRegisters)
          selects.push_back(select);
    });
    llvm::for_each(selects, skipIfUniform);
    if (!selects.empty())
      eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace ridge::gpu
