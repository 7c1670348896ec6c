#include "lib/cpu/transforms/SimplifyReductions.h"

#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// If `choice` is `where((a > b) | (a != a), a, b)`, or the same for a minimum: the
/// op that gives the same, but for the sign of a zero.
static std::optional<StringRef> matchExtremum(arith::SelectOp choice) {
  Value a = choice.getTrueValue(), b = choice.getFalseValue();
  auto compares = [&](Operation *op, Value other) {
    return op && op->getOperand(0) == a && op->getOperand(1) == other;
  };
  auto either = choice.getCondition().getDefiningOp<arith::OrIOp>();
  for (unsigned side : llvm::seq(either ? 2 : 0)) {
    auto order = either.getOperand(side).getDefiningOp<arith::CmpFOp>();
    auto isNaN = either.getOperand(1 - side).getDefiningOp<arith::CmpFOp>();
    if (!compares(order, b) || !compares(isNaN, a) ||
        isNaN.getPredicate() != arith::CmpFPredicate::UNE)
      continue;
    if (order.getPredicate() == arith::CmpFPredicate::OGT)
      return arith::MaximumFOp::getOperationName();
    if (order.getPredicate() == arith::CmpFPredicate::OLT)
      return arith::MinimumFOp::getOperationName();
  }
  return std::nullopt;
}

static void raiseExtremum(Value value) {
  auto choice = value.getDefiningOp<arith::SelectOp>();
  std::optional<StringRef> name = choice ? matchExtremum(choice) : std::nullopt;
  if (!name)
    return;
  IRRewriter rewriter(choice);
  Operation *raised = rewriter.create(choice.getLoc(), rewriter.getStringAttr(*name),
                                      choice->getOperands().drop_front(), choice.getType());
  if (auto maximum = dyn_cast<arith::MaximumFOp>(raised))
    maximum.setFastmath(arith::FastMathFlags::nsz);
  if (auto minimum = dyn_cast<arith::MinimumFOp>(raised))
    minimum.setFastmath(arith::FastMathFlags::nsz);
  rewriter.replaceOp(choice, raised);
}

/// Which of two zeros such a reduction gives depends on an order that is not defined. The same goes
/// for the steps of a loop that leads up to it.
static void raiseExtrema(ReduceOp reduce) {
  Value combined = reduce.getCombiner().front().getTerminator()->getOperand(0);
  auto choice = combined.getDefiningOp<arith::SelectOp>();
  if (reduce.getNumResults() != 1 || !choice || !matchExtremum(choice))
    return;
  raiseExtremum(combined);
  auto total = dyn_cast<OpResult>(reduce.getSources()[0]);
  auto loop = total ? dyn_cast<scf::ForOp>(total.getOwner()) : nullptr;
  if (!loop || !total.hasOneUse())
    return;
  Value next = loop.getYieldedValues()[total.getResultNumber()];
  auto guard = next.getDefiningOp<arith::SelectOp>();
  if (!guard || !next.hasOneUse())
    return;
  auto step = matchExtremum(guard) ? guard : guard.getTrueValue().getDefiningOp<arith::SelectOp>();
  // Any other use of the running result could see the sign.
  auto isInStep = [&](Operation *user) {
    return user == guard || user == step ||
           (user->hasOneUse() && *user->user_begin() == step.getCondition().getDefiningOp());
  };
  if (step && step->hasOneUse() &&
      llvm::all_of(loop.getRegionIterArg(total.getResultNumber()).getUsers(), isInStep))
    raiseExtremum(step);
}

static void narrowExtremum(ReduceOp reduce) {
  Operation *widen = reduce.getSources()[0].getDefiningOp();
  Block &combiner = reduce.getCombiner().front();
  Operation *combine = &combiner.front();
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widen) || !widen->hasOneUse() ||
      !findNeutralElement(reduce.getCombiner()) || !isa<arith::MaxSIOp, arith::MinSIOp>(combine))
    return;
  Type narrow = getElementTypeOrSelf(widen->getOperand(0));
  // A loop or an atomic could no longer merge the reductions that it accumulates.
  if (narrow.isInteger(1) || isa<scf::ForOp>(reduce->getParentOp()) ||
      llvm::any_of(reduce->getUsers(), llvm::IsaPred<AtomicRMWOp>))
    return;

  IRRewriter rewriter(combine);
  for (Value value : {Value(combiner.getArgument(0)), Value(combiner.getArgument(1)),
                      Value(combine->getResult(0))})
    value.setType(narrow);
  if (isa<arith::ExtUIOp>(widen) && isa<arith::MaxSIOp>(combine))
    rewriter.replaceOpWithNewOp<arith::MaxUIOp>(combine, combine->getOperands());
  else if (isa<arith::ExtUIOp>(widen))
    rewriter.replaceOpWithNewOp<arith::MinUIOp>(combine, combine->getOperands());

  Value result = reduce.getResult(0);
  reduce->setOperand(0, widen->getOperand(0));
  widen->moveAfter(reduce);
  widen->getResult(0).setType(result.getType());
  result.replaceAllUsesWith(widen->getResult(0));
  result.setType(isTile(result) ? cast<RankedTensorType>(result.getType()).clone(narrow) : narrow);
  widen->setOperand(0, result);
}

void simplifyReductions(Operation *kernel) {
  SmallVector<ReduceOp> reductions;
  kernel->walk([&](ReduceOp reduce) { reductions.push_back(reduce); });
  llvm::for_each(reductions, raiseExtrema);
  IRRewriter rewriter(kernel->getContext());
  (void)runRegionDCE(rewriter, kernel->getRegions());
  reductions.clear();
  kernel->walk([&](ReduceOp reduce) { reductions.push_back(reduce); });
  llvm::for_each(reductions, narrowExtremum);
}

} // namespace ridge::cpu
