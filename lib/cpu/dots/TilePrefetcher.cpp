#include "lib/cpu/dots/TilePrefetcher.h"

#include "lib/cpu/lowering/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// With fewer lines at a time, prefetching would start so early that the first lines might be
/// evicted before their use. More would fill the queue of outstanding misses, and stall the loads
/// that are needed now.
static constexpr int64_t kMinLinesPerChunk = 4, kMaxLinesPerChunk = 32;

std::optional<TilePrefetcher> TilePrefetcher::of(ProgramEmitter &program, LoadOp load,
                                                 const Values &corner, ArrayRef<int64_t> shape,
                                                 Value distance, int64_t chunks) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(load);
  int columnAxis = getVectorAxis(shape), rowAxis = getVectorAxis(shape.take_front(columnAxis));
  // Columns that come from offsets are most often a range that wraps.
  std::optional<int64_t> stride = access.constantStride(columnAxis);
  if (!access.isView() || !(stride == 1 || (stride == 0 && access.offsets)))
    return std::nullopt;

  int64_t rows = rowAxis < 0 ? 1 : shape[rowAxis];
  auto getRowAddress = [&](int64_t row) {
    IterationPoint point(program, corner, columnAxis);
    if (rows > 1)
      point.index[rowAxis] = code.add(corner[rowAxis], row);
    return code.toAddress(GlobalAccess(point, load).getPointer());
  };
  Value first = getRowAddress(0);
  // A row that starts in mid-line shares that line with the tile before it.
  TilePrefetcher prefetcher{
      .start = code.toPointer(code.add(code.add(first, distance), kCacheLineBytes - 1)),
      .rowStride = code.sub(getRowAddress(1), first),
      .rows = rows > 1 ? code.min(program.getIndex(access.upper[rowAxis]), rows) : code.index(1),
      .firstChunk = code.index(0)};

  int64_t linesPerRow =
      llvm::divideCeilSigned(shape[columnAxis] * getElementBytes(access.type), kCacheLineBytes);
  int64_t linesPerChunk = std::clamp(llvm::divideCeilSigned(rows * linesPerRow, chunks),
                                     kMinLinesPerChunk, kMaxLinesPerChunk);
  prefetcher.chunksPerRow =
      llvm::bit_floor<uint64_t>(std::max<int64_t>(linesPerRow / linesPerChunk, 1));
  prefetcher.rowsPerChunk = std::min(llvm::divideCeilSigned(linesPerChunk, linesPerRow), rows);
  prefetcher.lines = llvm::divideCeilSigned(linesPerRow, prefetcher.chunksPerRow);
  return prefetcher;
}

Value TilePrefetcher::countChunks(VectorBuilder &code) const {
  return code.div(code.mulAdd(rows, chunksPerRow, rowsPerChunk - 1), rowsPerChunk);
}

void TilePrefetcher::prefetch(VectorBuilder &code, Value chunk) const {
  chunk = code.sub(chunk, firstChunk);
  Value row = code.mul(code.shiftRight(chunk, llvm::Log2_64(chunksPerRow)), rowsPerChunk);
  code.when(code.bitAnd(code.atMost(0, chunk), code.less(row, rows)), [&] {
    Value column = code.mul(code.bitAnd(chunk, chunksPerRow - 1), lines * kCacheLineBytes);
    Value pointer = code.advance(start, code.getI8Type(), code.mulAdd(row, rowStride, column));
    for (int64_t i = 0; i < rowsPerChunk; ++i) {
      for (int64_t line : llvm::seq(lines))
        code.prefetch(code.advance(pointer, code.getI8Type(), line * kCacheLineBytes), 2);
      pointer = code.advance(pointer, code.getI8Type(), rowStride);
    }
  });
}

} // namespace ridge::cpu
