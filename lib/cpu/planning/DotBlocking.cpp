#include "lib/cpu/planning/DotBlocking.h"

#include "lib/cpu/planning/TileExpression.h"

using namespace mlir;

namespace ridge::cpu {

/// Six rows fill three quarters of the registers with sums, on AVX2 and AVX-512 alike.
static constexpr int64_t kRowsOfFullBlock = 6;
/// Each row takes a general register for its pointer.
static constexpr int64_t kRowsOfNarrowBlock = 8;
/// Each vector of the block's width takes about this many registers, mostly for its sums.
static constexpr int64_t kRegistersPerVector = 8;
/// With fewer registers than this, a step has so few multiply-adds that the loop's own instructions
/// would slow it down, so the loop is unrolled.
static constexpr int64_t kRegistersForLongSteps = 32, kUnrollFactor = 8;
/// A multiple of both heights of a block (6 and 8), and of the 16 floats in a cache line of a
/// transposed operand.
static constexpr int64_t kStripRows = 48;
/// A strip may be packed column by column, and longer rows would share too few sets of L1.
static constexpr int64_t kMinSpacedRowBytes = 512;
static constexpr int64_t kMaxRowsForRhsInPlace = 16;
/// With so few rows, the prefetches of a full chunk would come in bursts that stall the arithmetic.
static constexpr int64_t kStepsPerShortChunk = 4;

/// A dot with few rows is bound by fetching its right operand. A larger K means more rows of it in
/// flight at once, which evict each other, so K is limited to this multiple of M.
static constexpr int64_t kMaxDepthPerRow = 2;
static constexpr int64_t kMaxMergedDepth = 512;
/// A narrow dot reads its left operand along K, and memory delivers long runs best.
static constexpr int64_t kNarrowDepth = 4096;
/// So does one that packs a transposed operand of a narrow type, which leaves it little arithmetic.
static constexpr int64_t kLongRowBytes = 2048;

static bool swapsRowsAndColumns(Value tile) {
  auto permute = tile.getDefiningOp<PermuteOp>();
  if (!isTransposition(permute))
    return false;
  ArrayRef<int32_t> order = permute.getOrder();
  return order.size() == 2 || order == ArrayRef{0, 2, 1};
}

static bool liesTransposed(DotOp dot) {
  Value rhs = dot.getRhs();
  return dot.getType().getRank() == 2 && swapsRowsAndColumns(rhs) && rhs.hasOneUse() &&
         rhs.getParentBlock() == dot->getBlock();
}

/// The element type of a dot-product instruction (`vdpbf16ps`, `vpdpbusd` or `vpmaddwd`) that suits
/// `operand` and yields `lanes` sums; null if there is none.
static Type getGroupedType(Type operand, int64_t lanes, int64_t depth, const Machine &machine) {
  bool isWide = lanes == 16 && machine.hasAvx512(), isNarrow = lanes == 8 && machine.has("avx2");
  if (!machine.groupsProducts || depth == 1)
    return {};
  if (operand.isBF16() && isWide && machine.has("avx512bf16"))
    return operand;
  if (!operand.isInteger(8) || !(isWide || isNarrow))
    return {};
  bool hasVnni = machine.has("avx512vnni") || (isNarrow && machine.has("avxvnni"));
  return hasVnni && depth >= 4 ? operand : IntegerType::get(operand.getContext(), 16);
}

DotBlocking::DotBlocking(DotOp dot, const Machine &machine) {
  Type element = sumType = dot.getType().getElementType();
  int64_t fullVectors = machine.numVectorRegisters / kRegistersPerVector;
  lanes = std::min(dot.getN(), machine.lanes(getElementBytes(element)));
  vectors = std::min(dot.getN() / lanes, fullVectors);
  rows = std::min(dot.getM(), vectors == fullVectors ? kRowsOfFullBlock : kRowsOfNarrowBlock);

  int64_t sumBytes = getElementBytes(element);
  if (Type grouped =
          getGroupedType(dot.getLhs().getType().getElementType(), lanes, dot.getK(), machine)) {
    element = grouped;
    productsPerStep = sumBytes / getElementBytes(grouped);
  }
  prefersRhsInPlace = productsPerStep == 1 && dot.getM() <= kMaxRowsForRhsInPlace;
  stepsPerChunk = std::min(dot.getK() / productsPerStep, kCacheLineBytes / sumBytes);
  if (prefersRhsInPlace) {
    stepsPerChunk = std::min(stepsPerChunk, kStepsPerShortChunk);
    // Taller bands divide the rows evenly, and read the right operand less often.
    if (dot.getM() >= kRowsOfNarrowBlock && vectors == fullVectors && vectors > 2) {
      vectors /= 2;
      rows = kRowsOfNarrowBlock;
    }
  }
  prefetchedRows = prefersRhsInPlace ? 0 : llvm::divideCeilSigned(rows, dot.getN() / columns());
  if (machine.numVectorRegisters < kRegistersForLongSteps)
    unrollFactor = std::min(stepsPerChunk, kUnrollFactor);
  maxSums = machine.numVectorRegisters * kRowsOfFullBlock / kRegistersPerVector;
  rhs = {dot.getRhs(), TileFormat::panels(element, dot.getRhs().getType().getShape(), columns())};

  isRhsTransposed = liesTransposed(dot);
  lhs.tile = dot.getLhs();
  isLhsTransposed = swapsRowsAndColumns(lhs.tile) && lhs.tile.hasOneUse() &&
                    (productsPerStep == 1 || dot.getM() > kMaxRowsForRhsInPlace);
  if (isLhsTransposed)
    lhs.tile = lhs.tile.getDefiningOp<PermuteOp>().getSource();
  // Narrow panels keep a block's elements in consecutive lines, not a power of two apart.
  int64_t panelRows = kCacheLineBytes / sumBytes;
  SmallVector<int64_t> shape(getShape(lhs.tile.getType()));
  lhs.format = isLhsTransposed && productsPerStep == 1
                   ? TileFormat::panels(element, shape, panelRows)
                   : TileFormat::rowMajor(element, shape);
  // If K is 1, the packing nest vectorises along M, and a vector would overrun a partial strip.
  stripRows = dot.getK() == 1 ? dot.getM() : std::min(dot.getM(), kStripRows);
  shape.end()[isLhsTransposed ? -1 : -2] = stripRows;
  if (isLhsTransposed) {
    shape.end()[-2] /= productsPerStep;
    stripFormat = TileFormat::panels(sumType, shape, panelRows);
  } else if (shape.size() == 2 && shape[1] * getElementBytes(element) >= kMinSpacedRowBytes) {
    stripFormat = TileFormat::spacedRows(element, shape[0], shape[1]);
  } else {
    stripFormat = TileFormat::rowMajor(element, shape);
  }
}

bool accumulatesInLoop(DotOp dot) {
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  auto carried = dyn_cast<BlockArgument>(dot.getAccumulator());
  return loop && carried && carried.getOwner() == loop.getBody() && carried.hasOneUse() &&
         dot->hasOneUse() && loop.getTiedLoopYieldedValue(carried)->get() == dot.getResult();
}

int64_t getMergedDepth(DotOp dot, const Machine &machine) {
  if (dot.getM() <= kMaxRowsForRhsInPlace)
    return liesTransposed(dot) && dot.getN() * kMaxMergedDepth <= kMaxTileElements
               ? std::max(dot.getK(), kMaxMergedDepth)
               : dot.getK();
  int64_t rowBytes = dot.getBatch() * dot.getN() * getElementBytes(dot.getType());
  int64_t deepestLhs = kMaxTileElements / (dot.getBatch() * dot.getM());
  // A narrow dot is bound by fetching its left operand, and memory delivers long rows best.
  int64_t wanted = std::min(kMaxDepthPerRow * dot.getM(), kMaxMergedDepth);
  if (dot.getLhs().getDefiningOp<LoadOp>() && dot.getM() > dot.getN())
    wanted = std::max(wanted, std::min(machine.l2Bytes / 4 / rowBytes, kNarrowDepth));
  if (int64_t bytes = getElementBytes(dot.getRhs().getType()); bytes < 4 && liesTransposed(dot))
    wanted = std::max(wanted, std::min(kLongRowBytes, machine.l2Bytes / 4 / dot.getN()) / bytes);
  // The packed right operand should stay in L2 beside the next one, which is being prefetched.
  return std::max(dot.getK(), std::min({machine.l2Bytes / 2 / rowBytes, deepestLhs, wanted}));
}

} // namespace ridge::cpu
