#include "lib/cpu/planning/PackedWords.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

int64_t countFields(const Access &access, int axis, const AxisAnalysis &facts) {
  if (!access.isView() || access.constantStride(axis) != 0)
    return 1;
  int64_t fields = access.shape()[axis];
  for (Value tile : {access.offsets, access.mask})
    if (tile)
      fields = std::min(fields, facts.get(tile, axis).constancy);
  return fields;
}

/// Whether `tile` counts up by one every `fields` positions along the nest's loop `loop`.
static bool countsWords(const TileRef &tile, int loop, int64_t fields, const AxisAnalysis &facts) {
  Operation *op = tile.value.getDefiningOp();
  if (!tile.dependsOn(loop) || !isPointwise(op) || picksFromMemory(op))
    return false;
  unsigned axis = llvm::find(tile.loops, loop) - tile.loops.begin();
  int64_t size = getShape(tile.value.getType())[axis];
  if (isRearrangement(op) || isa<arith::ExtSIOp>(op))
    return countsWords(getInputs(tile).front(), loop, fields, facts);
  if (isa<arith::AddIOp>(op))
    return llvm::any_of(llvm::seq(2), [&](int side) {
      return facts.get(op->getOperand(1 - side), axis).constancy == size &&
             countsWords({op->getOperand(side), tile.loops}, loop, fields, facts);
    });
  APInt amount;
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&amount)))
    return false;
  bool divides = isa<arith::DivSIOp, arith::DivUIOp>(op);
  return (fields == size || amount == (divides ? fields : llvm::Log2_64(fields))) &&
         facts.get(op->getOperand(0), axis).contiguity == size;
}

bool areWordsAdjacent(const Access &access, int axis, const AxisAnalysis &facts) {
  int64_t fields = countFields(access, axis, facts);
  return fields > 1 && access.offsets &&
         countsWords(TileRef::of(access.offsets), axis, fields, facts);
}

} // namespace ridge::cpu
