#include "lib/cpu/planning/WholeNumbers.h"

#include "lib/analysis/Rearrangement.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;

namespace ridge::cpu {

/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 8;

static bool onlyMovesElements(Operation *op) {
  return isRearrangement(op) || isa_and_present<SplatOp>(op);
}

static ConstantIntRanges getRange(Value integers, int depth) {
  Operation *op = integers.getDefiningOp();
  if (onlyMovesElements(op))
    return getRange(op->getOperand(0), depth);
  auto range = ConstantIntRanges::maxRange(getElementTypeOrSelf(integers).getIntOrFloatBitWidth());
  if (depth > 0 && isa_and_present<JoinOp, arith::SelectOp>(op))
    return getRange(op->getOperands().end()[-2], depth - 1)
        .rangeUnion(getRange(op->getOperands().back(), depth - 1));
  // Others, such as most shifts, are defined for more operands here than MLIR's ranges allow for.
  bool isPlainShift = depth > 0 && isa_and_present<arith::ShRSIOp, arith::ShRUIOp>(op) &&
                      getRange(op->getOperand(1), depth - 1).umax().ult(range.umax().getBitWidth());
  if (depth == 0 ||
      !(isPlainShift ||
        isa_and_present<arith::ConstantOp, arith::AndIOp, arith::AddIOp, arith::SubIOp,
                        arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op)))
    return range;
  auto operands = llvm::map_to_vector<2>(
      op->getOperands(), [&](Value operand) { return getRange(operand, depth - 1); });
  cast<InferIntRangeInterface>(op).inferResultRanges(
      operands, [&](Value, const ConstantIntRanges &found) { range = found; });
  return range;
}

static double getLargestWhole(Value tile, int depth) {
  if (isa<IntegerType>(getElementTypeOrSelf(tile))) {
    ConstantIntRanges range = getRange(tile, depth);
    return std::max(-range.smin().signedRoundToDouble(), range.smax().signedRoundToDouble());
  }
  Operation *op = tile.getDefiningOp();
  if (onlyMovesElements(op) || isa_and_present<arith::SIToFPOp>(op))
    return getLargestWhole(op->getOperand(0), depth);
  if (APFloat constant(0.0); matchPattern(tile, m_ConstantFloat(&constant)))
    return constant.isInteger() ? std::abs(constant.convertToDouble()) : HUGE_VAL;
  if (isa_and_present<arith::UIToFPOp>(op))
    return getRange(op->getOperand(0), depth).umax().roundToDouble();
  if (depth == 0 || !isa_and_present<arith::AddFOp, arith::SubFOp>(op))
    return HUGE_VAL;
  return getLargestWhole(op->getOperand(0), depth - 1) +
         getLargestWhole(op->getOperand(1), depth - 1);
}

double getLargestWhole(Value tile) { return getLargestWhole(tile, kMaxSearchDepth); }

uint64_t getLargestUnsigned(Value integers) {
  return getRange(integers, kMaxSearchDepth).umax().getLimitedValue();
}

} // namespace ridge::cpu
