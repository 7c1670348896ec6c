#include "lib/cpu/planning/PackedWords.h"

#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/planning/KernelPlan.h"
#include "lib/cpu/planning/WholeNumbers.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// A vector needs a few words.
static constexpr int64_t kMinWords = 4;
static constexpr uint64_t kMaxTableEntries = 16;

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

int64_t countTableEntries(const Access &access) {
  auto hasNoStride = [&](int axis) { return access.constantStride(axis) == 0; };
  if (!access.isView() || !access.offsets || access.mask ||
      !llvm::all_of(llvm::seq<int>(access.shape().size()), hasNoStride))
    return 0;
  uint64_t largest = getLargestUnsigned(access.offsets);
  return largest < kMaxTableEntries ? largest + 1 : 0;
}

int64_t countFieldsOfWords(const KernelPlan &plan, Value matrix, int axis) {
  ArrayRef<int64_t> shape = getShape(matrix.getType());
  int unused = 0;
  // Elsewhere the offsets of adjacent words could wrap.
  if (!plan.options.isEnabled("packed-words") || !plan.options.isEnabled("narrow-strides") ||
      findSourceLoad(matrix, unused) || shape.size() != 2 || shape[1] == 1)
    return 1;
  for (const TileRef &load : plan.fusion.collect({matrix}).loads) {
    Access access = *Access::of(load.value.getDefiningOp());
    // What is the same along the other axis too is not the weights, but their zero points.
    if (load.loops != TileRef::of(matrix).loops ||
        !isa<IntegerType>(getElementTypeOrSelf(access.type)) ||
        countFields(access, 1 - axis, plan.facts) > 1)
      continue;
    int64_t fields = countFields(access, axis, plan.facts);
    if (fields > 1 && fields <= kMaxFields &&
        (axis == 0 ? shape[0] > fields
                   : shape[1] >= kMinWords * fields && areWordsAdjacent(access, axis, plan.facts)))
      return fields;
  }
  return 1;
}

} // namespace ridge::cpu
