#include "lib/frontend/builtins/Combiners.h"

#include "dialect/ridge/Ops.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::frontend {

static void eraseDeadOps(Block &block) {
  block.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

/// Makes an op on tiles of one element work on scalars, if it can.
static void scalarise(Operation *op) {
  auto isLarge = [](Type type) { return ShapedType::getNumElements(getShape(type)) > 1; };
  if (llvm::any_of(op->getOperandTypes(), isLarge) || llvm::any_of(op->getResultTypes(), isLarge))
    return;
  if (isa<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, ReduceOp, ScanOp>(op))
    return op->replaceAllUsesWith(op->getOperands());
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (auto tile = dyn_cast<SplatElementsAttr>(constant.getValue()))
      constant.setValueAttr(tile.getSplatValue<TypedAttr>());
  } else if (!op->hasTrait<OpTrait::Elementwise>() && !isa<scf::IfOp>(op)) {
    return;
  }
  for (Value result : op->getResults())
    result.setType(getElementTypeOrSelf(result));
}

bool makeScalarCode(Block &combiner) {
  combiner.walk(scalarise);
  eraseDeadOps(combiner);
  auto check = [](Operation *op) {
    bool isForbidden = llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) ||
                       isa<StoreOp, AtomicRMWOp, AtomicCASOp, BarrierOp>(op);
    return isForbidden ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !combiner.walk(check).wasInterrupted();
}

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

namespace {

/// Gives each narrow float value an fp32 counterpart, so that the combiner accumulates in fp32. Ops
/// that depend on the exact type, such as a bitcast or a comparison, still see the narrow value,
/// which is the counterpart rounded.
class Widener {
public:
  explicit Widener(Block &combiner) : builder(combiner.back().getContext()) {
    SmallVector<Operation *> ops;
    combiner.walk([&](Operation *op) { ops.push_back(op); });
    for (Value argument : combiner.getArguments())
      retype(argument);
    for (Operation *op : ops)
      visit(op);
    eraseDeadOps(combiner);
  }

private:
  void visit(Operation *op) {
    if (isa<arith::ExtFOp>(op) && op->getResult(0).getType().isF32()) {
      if (rounded.contains(op->getOperand(0)))
        op->getResult(0).replaceAllUsesWith(getWide(op->getOperand(0), op));
      return;
    }
    bool isArithmetic =
        isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp, math::FmaOp, math::AbsFOp,
            arith::MaxNumFOp, arith::MinNumFOp, arith::MaximumFOp, arith::MinimumFOp>(op);
    bool passesOn = isa<arith::SelectOp, scf::IfOp, YieldOp>(op) ||
                    (isa<scf::YieldOp>(op) && isa_and_present<scf::IfOp>(op->getParentOp()));
    if (!isArithmetic && !passesOn)
      return;
    for (OpOperand &operand : op->getOpOperands())
      if (isNarrowFloat(operand.get().getType()))
        operand.set(getWide(operand.get(), op));
    for (Value result : op->getResults())
      retype(result);
  }

  void retype(Value value) {
    Type narrow = value.getType();
    if (!isNarrowFloat(narrow))
      return;
    value.setType(builder.getF32Type());
    builder.setInsertionPointAfterValue(value);
    auto rounding = arith::TruncFOp::create(builder, value.getLoc(), narrow, value);
    value.replaceAllUsesExcept(rounding, rounding);
    rounded.insert(rounding);
  }

  Value getWide(Value narrow, Operation *user) {
    auto rounding = narrow.getDefiningOp<arith::TruncFOp>();
    if (rounding && rounding.getIn().getType().isF32())
      return isFloat8(narrow.getType()) && !rounded.contains(narrow)
                 ? skipSaturation(rounding.getIn())
                 : rounding.getIn();
    builder.setInsertionPoint(user);
    return arith::ExtFOp::create(builder, user->getLoc(), builder.getF32Type(), narrow);
  }

  /// A cast to 8 bits first clamps to their range, which a partial sum may leave for a while.
  static Value skipSaturation(Value clamped) {
    auto lower = clamped.getDefiningOp<arith::MaximumFOp>();
    auto upper = lower ? lower.getLhs().getDefiningOp<arith::MinimumFOp>() : nullptr;
    return upper ? upper.getLhs() : clamped;
  }

  OpBuilder builder;
  DenseSet<Value> rounded;
};

} // namespace

void widenSums(Block &combiner) {
  if (llvm::any_of(combiner.getArgumentTypes(), isNarrowFloat) &&
      contains<arith::AddFOp, arith::SubFOp, math::FmaOp>(combiner))
    Widener{combiner};
}

} // namespace ridge::frontend
