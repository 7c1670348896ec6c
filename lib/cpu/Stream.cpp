#include "lib/cpu/Stream.h"

#include "lib/cpu/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// Fewer would stretch a stream so far that its first lines might be evicted before their use. More
/// would fill the queue of outstanding misses, and stall the loads that are needed now.
static constexpr int64_t kMinLinesPerTurn = 4, kMaxLinesPerTurn = 32;

std::optional<Stream> Stream::of(Program &program, LoadOp load, const Values &corner,
                                 ArrayRef<int64_t> shape, Value distance, int64_t turns) {
  Code &code = program.code;
  Access access = *Access::of(load);
  int columnAxis = getVectorAxis(shape), rowAxis = getVectorAxis(shape.take_front(columnAxis));
  // Columns that come from offsets are most often a range that wraps.
  std::optional<int64_t> stride = access.constantStride(columnAxis);
  if (!access.isView() || !(stride == 1 || (stride == 0 && access.offsets)))
    return std::nullopt;

  int64_t rows = rowAxis < 0 ? 1 : shape[rowAxis];
  auto getRowAddress = [&](int64_t row) {
    Point point(program, corner, columnAxis);
    if (rows > 1)
      point.index[rowAxis] = code.add(corner[rowAxis], row);
    return code.toAddress(GlobalAccess(point, load).getPointer());
  };
  Value first = getRowAddress(0);
  // A row that starts in mid-line shares that line with the tile before it.
  Stream stream{.start = code.toPointer(code.add(code.add(first, distance), kCacheLineBytes - 1)),
                .rowStride = code.sub(getRowAddress(1), first),
                .rows = rows > 1 ? code.min(program.getIndex(access.upper[rowAxis]), rows)
                                 : code.index(1),
                .firstTurn = code.index(0)};

  int64_t linesPerRow =
      llvm::divideCeilSigned(shape[columnAxis] * getElementBytes(access.type), kCacheLineBytes);
  int64_t linesPerTurn = std::clamp(llvm::divideCeilSigned(rows * linesPerRow, turns),
                                    kMinLinesPerTurn, kMaxLinesPerTurn);
  stream.turnsPerRow = llvm::bit_floor<uint64_t>(std::max<int64_t>(linesPerRow / linesPerTurn, 1));
  stream.rowsPerTurn = std::min(llvm::divideCeilSigned(linesPerTurn, linesPerRow), rows);
  stream.lines = llvm::divideCeilSigned(linesPerRow, stream.turnsPerRow);
  return stream;
}

Value Stream::countTurns(Code &code) const {
  return code.div(code.mulAdd(rows, turnsPerRow, rowsPerTurn - 1), rowsPerTurn);
}

void Stream::prefetch(Code &code, Value turn) const {
  turn = code.sub(turn, firstTurn);
  Value row = code.mul(code.shiftRight(turn, llvm::Log2_64(turnsPerRow)), rowsPerTurn);
  code.when(code.bitAnd(code.atMost(0, turn), code.less(row, rows)), [&] {
    Value column = code.mul(code.bitAnd(turn, turnsPerRow - 1), lines * kCacheLineBytes);
    Value pointer = code.advance(start, code.getI8Type(), code.mulAdd(row, rowStride, column));
    for (int64_t i = 0; i < rowsPerTurn; ++i) {
      for (int64_t line : llvm::seq(lines))
        code.prefetch(code.advance(pointer, code.getI8Type(), line * kCacheLineBytes), 1);
      pointer = code.advance(pointer, code.getI8Type(), rowStride);
    }
  });
}

} // namespace ridge::cpu
