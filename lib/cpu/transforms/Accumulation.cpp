#include "lib/cpu/transforms/Accumulation.h"

#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// Whether reducing a tile that is `start` throughout gives `start`.
static bool isFixedPoint(Value start, Operation *combine) {
  if (isa<arith::MulIOp, arith::MulFOp>(combine))
    return matchPattern(start, m_One()) || matchPattern(start, m_OneFloat());
  return isa<arith::AddIOp, arith::AddFOp>(combine) ? isZeroTile(start)
                                                    : matchPattern(start, m_Constant());
}

std::optional<Accumulation> Accumulation::match(BlockArgument carried) {
  auto loop = cast<scf::ForOp>(carried.getOwner()->getParentOp());
  Value next = loop.getTiedLoopYieldedValue(carried)->get();
  auto guard = next.getDefiningOp<arith::SelectOp>();
  if (guard && (guard.getFalseValue() != carried || !next.hasOneUse()))
    return std::nullopt;
  Operation *combine = (guard ? guard.getTrueValue() : next).getDefiningOp();
  if (!combine || combine->getNumOperands() != 2 || !combine->hasOneUse() ||
      !llvm::is_contained(combine->getOperands(), carried) || !carried.hasNUses(guard ? 2 : 1))
    return std::nullopt;

  Accumulation found{combine, &combine->getOpOperand(combine->getOperand(0) == carried), guard};
  Value total = loop.getTiedLoopResult(carried);
  auto last = total.hasOneUse() ? dyn_cast<ReduceOp>(*total.user_begin()) : nullptr;
  if (last && found.combinesAs(last) && getElementBytes(total.getType()) >= 4 &&
      isFixedPoint(loop.getTiedLoopInit(carried)->get(), combine))
    found.last = last;
  return found;
}

bool Accumulation::combinesAs(ReduceOp reduce) const {
  return findNeutralElement(reduce.getCombiner()) &&
         combine->getName() == reduce.getCombiner().front().front().getName();
}

} // namespace ridge::cpu
