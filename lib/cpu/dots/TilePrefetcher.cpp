#include "lib/cpu/dots/TilePrefetcher.h"

#include "lib/cpu/lowering/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// With fewer lines at a time, prefetching would start so early that the first lines might be
/// evicted before their use. More would fill the queue of outstanding misses, and stall the loads
/// that are needed now.
static constexpr int64_t kMinLinesPerChunk = 4, kMaxLinesPerChunk = 32;
/// So many chunks take longer than memory needs to deliver a line.
static constexpr int64_t kChunksUntilCopy = 6;

std::optional<TilePrefetcher> TilePrefetcher::of(ProgramEmitter &program, Operation *op,
                                                 const Values &corner, ArrayRef<int64_t> shape,
                                                 Value distance, int64_t chunks) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(op);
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
    return code.toAddress(GlobalAccess(point, op).getPointer());
  };
  Value first = getRowAddress(0);
  // A row that starts in mid-line shares that line with the tile before it.
  TilePrefetcher prefetcher{
      .start = code.toPointer(code.add(code.add(first, distance), kCacheLineBytes - 1)),
      .rowStride = code.sub(getRowAddress(1), first),
      .rows = rows > 1 ? code.min(program.getIndex(access.upper[rowAxis]), rows) : code.index(1),
      .firstChunk = code.index(0),
      .sharesPerChunk = code.index(1)};

  int64_t linesPerRow =
      llvm::divideCeilSigned(shape[columnAxis] * getElementBytes(access.type), kCacheLineBytes);
  int64_t linesPerChunk = std::clamp(llvm::divideCeilSigned(rows * linesPerRow, chunks),
                                     kMinLinesPerChunk, kMaxLinesPerChunk);
  int64_t sharesPerRow =
      llvm::bit_floor<uint64_t>(std::max<int64_t>(linesPerRow / linesPerChunk, 1));
  prefetcher.rowsPerShare = std::min(llvm::divideCeilSigned(linesPerChunk, linesPerRow), rows);
  prefetcher.lines = llvm::divideCeilSigned(linesPerRow, sharesPerRow);
  prefetcher.rowShift = code.index(llvm::Log2_64(sharesPerRow));
  // The tile of a joined store may be far wider than its matrix. Dots with few rows, whose chunks
  // are short, could not afford a shift that is not a constant for their loads.
  if (isa<StoreOp>(op)) {
    Value bytes =
        code.mul(program.getIndex(access.upper[columnAxis]), getElementBytes(access.type));
    for (int64_t shares = sharesPerRow / 2; shares > 0; shares /= 2)
      prefetcher.rowShift =
          code.select(code.atMost(bytes, shares * prefetcher.lines * kCacheLineBytes),
                      llvm::Log2_64(shares), prefetcher.rowShift);
  }
  return prefetcher;
}

static Value countShares(VectorBuilder &code, const TilePrefetcher &prefetcher) {
  return code.div(
      code.add(code.shiftLeft(prefetcher.rows, prefetcher.rowShift), prefetcher.rowsPerShare - 1),
      prefetcher.rowsPerShare);
}

void TilePrefetcher::finishWithin(VectorBuilder &code, Value chunks) {
  auto divideUp = [&](Value a, Value b) { return code.div(code.add(a, code.sub(b, 1)), b); };
  Value shares = countShares(code, *this);
  int64_t most = std::max<int64_t>(kMaxLinesPerChunk / lines / rowsPerShare, 1);
  sharesPerChunk = code.min(code.max(divideUp(shares, code.max(chunks, 1)), 1), most);
  firstChunk = code.max(code.sub(chunks, divideUp(shares, sharesPerChunk)), 0);
}

/// The first row that is copied in this chunk.
static Value getRowToCopy(VectorBuilder &code, const TilePrefetcher &prefetcher, Value chunk) {
  Value share = code.max(code.sub(code.sub(chunk, prefetcher.firstChunk), kChunksUntilCopy), 0);
  return code.min(code.mul(share, prefetcher.rowsPerShare), prefetcher.rows);
}

static void copyRows(VectorBuilder &code, const TilePrefetcher &prefetcher, Value begin,
                     Value end) {
  const TilePrefetcher::Copy &copy = prefetcher.copy;
  Type byte = code.getI8Type();
  code.forEach(begin, end, 1, [&](Value row) {
    Value from = code.advance(copy.source, byte, code.mul(row, prefetcher.rowStride));
    Value to = code.advance(copy.panels, byte, code.mul(row, kCacheLineBytes));
    code.forEach(0, copy.lines, 1, [&](Value line) {
      Value words = code.load(code.advance(from, byte, code.mul(line, kCacheLineBytes)),
                              code.getI32Type(), kCacheLineBytes / 4);
      code.store(code.advance(to, byte, code.mul(line, copy.panelBytes)), words);
    });
  });
}

void TilePrefetcher::finishCopy(VectorBuilder &code, Value chunk) const {
  if (copy.source)
    copyRows(code, *this, getRowToCopy(code, *this, chunk), rows);
}

void TilePrefetcher::prefetch(VectorBuilder &code, Value chunk) const {
  if (copy.source)
    copyRows(code, *this, getRowToCopy(code, *this, chunk),
             getRowToCopy(code, *this, code.add(chunk, 1)));
  Value first = code.mul(code.sub(chunk, firstChunk), sharesPerChunk);
  Value end = code.min(code.add(first, sharesPerChunk), countShares(code, *this));
  code.forEach(code.max(first, 0), end, 1, [&](Value share) {
    Value row = code.mul(code.shiftRight(share, rowShift), rowsPerShare);
    Value column = code.mul(code.bitAnd(share, code.sub(code.shiftLeft(1, rowShift), 1)),
                            lines * kCacheLineBytes);
    Value pointer = code.advance(start, code.getI8Type(), code.mulAdd(row, rowStride, column));
    for (int64_t i = 0; i < rowsPerShare; ++i) {
      for (int64_t line : llvm::seq(lines))
        code.prefetch(code.advance(pointer, code.getI8Type(), line * kCacheLineBytes), 2);
      pointer = code.advance(pointer, code.getI8Type(), rowStride);
    }
  });
}

} // namespace ridge::cpu
