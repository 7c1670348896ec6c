#include "lib/cpu/DotPlan.h"

#include "lib/cpu/TileExpression.h"

using namespace mlir;

namespace ridge::cpu {

/// Six rows fill three quarters of the registers with sums, on AVX2 and AVX-512 alike.
static constexpr int64_t kRowsOfFullBlock = 6;
/// Each row takes a general register for its pointer.
static constexpr int64_t kRowsOfNarrowBlock = 8;
static constexpr int64_t kRegistersPerVector = 8;

static bool swapsRowsAndColumns(Value tile) {
  auto permute = tile.getDefiningOp<PermuteOp>();
  if (!isTransposition(permute))
    return false;
  ArrayRef<int32_t> order = permute.getOrder();
  return order.size() == 2 || order == ArrayRef{0, 2, 1};
}

/// The 16-bit type in which the machine can multiply pairs of `operand`, `lanes` at a time.
static Type getPairedType(Type operand, int64_t lanes, const Machine &machine) {
  bool isWide = lanes == 16 && machine.hasAvx512();
  if (operand.isBF16() && isWide && machine.has("avx512bf16"))
    return operand;
  if (operand.isInteger(8) && (isWide || (lanes == 8 && machine.has("avx2"))))
    return IntegerType::get(operand.getContext(), 16);
  return {};
}

DotPlan::DotPlan(DotOp dot, const Machine &machine) {
  Type element = dot.getType().getElementType();
  int64_t fullVectors = machine.numVectorRegisters / kRegistersPerVector;
  lanes = std::min(dot.getN(), machine.lanes(getElementBytes(element)));
  vectors = std::min(dot.getN() / lanes, fullVectors);
  rows = std::min(dot.getM(), vectors == fullVectors ? kRowsOfFullBlock : kRowsOfNarrowBlock);

  if (Type paired = getPairedType(dot.getLhs().getType().getElementType(), lanes, machine);
      paired && machine.pairsProducts && dot.getK() > 1) {
    element = paired;
    productsPerStep = 2;
  }

  rhs = {dot.getRhs(), TileFormat::panels(element, dot.getRhs().getType().getShape(), columns())};
  lhs = {dot.getLhs(), TileFormat::rowMajor(element, dot.getLhs().getType().getShape())};
  isLhsTransposed = swapsRowsAndColumns(lhs.tile) && lhs.tile.hasOneUse() && productsPerStep == 1;
  if (isLhsTransposed) {
    // Narrow panels keep a block's elements in consecutive lines, not a power of two apart.
    lhs.tile = lhs.tile.getDefiningOp<PermuteOp>().getSource();
    lhs.format = TileFormat::panels(element, getShape(lhs.tile.getType()),
                                    kCacheLineBytes / getElementBytes(element));
  }
}

} // namespace ridge::cpu
