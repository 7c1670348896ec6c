#include "dialect/gpu/TensorMemory.h"

#include "dialect/gpu/Ops.h"

using namespace mlir;

namespace ridge::gpu {

static constexpr unsigned kLaneShift = 16;
static constexpr int64_t kLanesPerQuarter = kTensorMemoryLanes / kWarpsPerGroup;

static int64_t getRowsPerQuarter(int64_t rows) {
  return std::min(rows, kTensorMemoryLanes) / kWarpsPerGroup;
}

static int64_t countWordsPerRow(RankedTensorType tile) {
  return tile.getDimSize(1) * getElementBytes(tile) / layout::kWordBytes;
}

int64_t countTensorMemoryColumns(RankedTensorType tile) {
  return llvm::divideCeil(tile.getDimSize(0), kTensorMemoryLanes) * countWordsPerRow(tile);
}

Bits locateInTensorMemory(RankedTensorType tile, Bits index) {
  int64_t row = index / tile.getDimSize(1), perQuarter = getRowsPerQuarter(tile.getDimSize(0));
  int64_t lane = row % kTensorMemoryLanes / perQuarter * kLanesPerQuarter + row % perQuarter;
  int64_t word = index % tile.getDimSize(1) * getElementBytes(tile) / layout::kWordBytes;
  return lane << kLaneShift | (row / kTensorMemoryLanes * countWordsPerRow(tile) + word);
}

BitMatrix getScaleLayout(ArrayRef<int64_t> shape) {
  return BitMatrix::of(shape[0] * shape[1], [&](Bits index) -> Bits {
    int64_t line = index / shape[1], byte = index % shape[1];
    int64_t word = line % kLanesPerQuarter * kScaleCopyColumns +
                   line % kTensorMemoryLanes / kLanesPerQuarter + (line & -kTensorMemoryLanes) +
                   byte / layout::kWordBytes * shape[0];
    return word * layout::kWordBytes + byte % layout::kWordBytes;
  });
}

std::array<Bits, 2> getQuarterBits(int64_t rows, int64_t columns) {
  auto first = static_cast<Bits>(getRowsPerQuarter(rows) * columns);
  return {first, 2 * first};
}

static LogicalResult verifyPlace(Operation *op, TmemAllocOp alloc, int64_t column = 0,
                                 RankedTensorType tile = {}) {
  if (!alloc)
    return op->emitOpError("needs the result of an rgpu.tmem_alloc");
  if (tile && (tile.getRank() != 2 || tile.getDimSize(0) < kTensorMemoryLanes / 2 ||
               countWordsPerRow(tile) * layout::kWordBytes < kFragmentDepthBytes))
    return op->emitOpError("needs a matrix of at least 64 rows of 32 bytes");
  if (tile && column + countTensorMemoryColumns(tile) > alloc.getColumns())
    return op->emitOpError("reaches past the allocated columns");
  return success();
}

/// Fragments of a lhs have one word for each lane, and an accumulator has two.
static LogicalResult verifyTransfer(Operation *op, TmemAllocOp alloc, int64_t column,
                                    RankedTensorType tile) {
  if (failed(verifyPlace(op, alloc, column, tile)))
    return failure();
  LinearLayout layout = getLayout(tile);
  auto row = static_cast<Bits>(tile.getDimSize(1));
  Bits run = layout.lane(0), runBytes = run * getElementBytes(tile);
  auto [first, second] = getQuarterBits(tile.getDimSize(0), row);
  std::array<Bits, 7> ofGroup = {run, 2 * run, row, 2 * row, 4 * row, first, second};
  Bits held = (run - 1) | 8 * row;
  if ((runBytes != layout::kWordBytes && runBytes != 2 * layout::kWordBytes) ||
      layout.threads().columns().take_front(ofGroup.size()) != ArrayRef(ofGroup) ||
      (layout.registerBits() & held) != held)
    return op->emitOpError("needs fragments in which each warp has its own quarter of the rows");
  return success();
}

LogicalResult TmemFreeOp::verify() { return verifyPlace(*this, getAlloc()); }

LogicalResult TmemStoreOp::verify() {
  return verifyTransfer(*this, getAlloc(), getColumn(), getValue().getType());
}

LogicalResult TmemLoadOp::verify() {
  return verifyTransfer(*this, getAlloc(), getColumn(), getType());
}

static bool areScalesValid(Tcgen05MmaOp op) {
  ArrayRef<int64_t> sum = cast<RankedTensorType>(op.getSum()).getShape();
  if (op.getScales().size() != sum.size() || !op.getOperandColumn() || sum[0] < kTensorMemoryLanes)
    return false;
  int64_t steps = op.getRhs().getType().getTile().getDimSize(0) / kFragmentDepthBytes;
  int64_t bytes =
      std::max<int64_t>(steps * op.getScalingAttr().getScalesPerStep(), layout::kWordBytes);
  int64_t end = *op.getOperandColumn();
  for (auto [scales, lines] : llvm::zip_equal(op.getScales(), sum)) {
    std::array shape = {std::max(lines, kTensorMemoryLanes), bytes};
    MemDescOp memDesc = getMemDesc(scales);
    if (!memDesc || memDesc.getType().getTile().getShape() != ArrayRef(shape) ||
        memDesc.getSharedLayout().getMatrix() != getScaleLayout(shape))
      return false;
    end += countScaleColumns(memDesc.getType().getTile());
  }
  return end <= op.getAlloc().getColumns();
}

bool isOfPair(Tcgen05MmaOp dot) {
  return dot.getRhs().getType().getTile().getShape().back() <
         cast<RankedTensorType>(dot.getSum()).getShape().back();
}

LogicalResult Tcgen05MmaOp::verify() {
  auto sum = cast<RankedTensorType>(getSum());
  RankedTensorType rhs = getRhs().getType().getTile();
  if (failed(verifyPlace(*this, getAlloc(), getColumn(), sum)))
    return failure();
  if (rhs.getRank() != 2 || rhs.getDimSize(1) << isOfPair(*this) != sum.getDimSize(1) ||
      !suitTensorCores(getLhsElement(), rhs.getElementType(), sum.getElementType()))
    return emitOpError() << "cannot get " << sum << " from these operands";
  auto lhs = RankedTensorType::get({sum.getDimSize(0), rhs.getDimSize(0)}, getLhsElement());
  if (getLhs() ? getLhs().getType().getTile() != lhs : !getOperandColumn() || getScaling())
    return emitOpError() << "needs either a memdesc or a column for a lhs of " << lhs;
  if (getMbarriers().size() != getSignalled().size())
    return emitOpError("needs a stage for each mbarrier");
  if (getScaling() ? !areScalesValid(*this) : !getScales().empty())
    return emitOpError("needs scales for the blocks of both operands, and columns for them");
  return getLhs() ? success() : verifyPlace(*this, getAlloc(), *getOperandColumn(), lhs);
}

LogicalResult Tcgen05WaitOp::verify() { return verifyPlace(*this, getAlloc()); }

} // namespace ridge::gpu
