#include "lib/cpu/transforms/MatrixAndVector.h"

#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/planning/WholeNumbers.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/cpu/transforms/Reindexer.h"
#include "lib/transforms/ModuleOptions.h"

using namespace mlir;

namespace ridge::cpu {

/// A thin dot needs rows of some length, and a few of them to read side by side.
static constexpr int64_t kMinRaisedDepth = 32, kMinRaisedColumns = 4;

bool isSum(ReduceOp reduce) {
  Block &combiner = reduce.getCombiner().front();
  Operation *add = combiner.getTerminator()->getOperand(0).getDefiningOp();
  return reduce.getSources().size() == 1 && combiner.getOperations().size() == 2 &&
         isa_and_present<arith::AddIOp, arith::AddFOp>(add) &&
         llvm::is_contained(add->getOperands(), combiner.getArgument(0)) &&
         llvm::is_contained(add->getOperands(), combiner.getArgument(1));
}

bool isQuantised(Value tile) {
  int axis = 0;
  LoadOp load = findSourceLoad(tile, axis);
  Type stored = getElementTypeOrSelf(load ? load.getResult() : tile);
  return stored.isF16() || isFloat8(stored) || findWords(tile) ||
         std::isfinite(getLargestWhole(tile));
}

/// The tile that a dot can take for `factor`: bytes for an i32, or itself for a float. Else null.
static Value getDotOperand(Value factor) {
  Type element = getElementTypeOrSelf(factor);
  if (element.isF32() || element.isF64())
    return factor;
  while (isa_and_present<ReshapeOp>(factor.getDefiningOp()) &&
         llvm::count_if(getShape(factor.getType()), [](int64_t side) { return side > 1; }) == 1)
    factor = factor.getDefiningOp()->getOperand(0);
  Value narrow = stripExtension(factor);
  return element.isInteger(32) && getElementTypeOrSelf(narrow).isInteger(8) ? narrow : Value();
}

std::optional<MatrixAndVector> MatrixAndVector::match(Value products, unsigned axis) {
  Operation *multiply = products.getDefiningOp();
  ArrayRef<int64_t> shape = getShape(products.getType());
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(multiply) || !products.hasOneUse() ||
      shape.size() != 2 || shape[axis] < kMinRaisedDepth || shape[1 - axis] < kMinRaisedColumns ||
      !getCodeOptions(multiply).fusesMultiplyAdd)
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    auto spread = multiply->getOperand(side).getDefiningOp<BroadcastOp>();
    Value other = multiply->getOperand(1 - side);
    if (!spread || spread.getSource().getType().getNumElements() != shape[axis] ||
        spread.getSource().getType().getDimSize(axis) != shape[axis] || !other.hasOneUse())
      continue;
    MatrixAndVector factors{getDotOperand(other), getDotOperand(spread.getSource())};
    if (factors.matrix && factors.vector)
      return factors;
  }
  for (unsigned side : llvm::seq(isa<arith::MulFOp>(multiply) ? 2 : 0)) {
    Value scales = multiply->getOperand(1 - side);
    if (std::optional<MatrixAndVector> factors = match(multiply->getOperand(side), axis);
        factors && !factors->scales && (isQuantised(factors->matrix) || isQuantised(scales))) {
      factors->scales = scales;
      return factors;
    }
  }
  return std::nullopt;
}

} // namespace ridge::cpu
