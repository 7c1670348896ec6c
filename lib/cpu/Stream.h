#pragma once

#include "lib/cpu/Program.h"

namespace ridge::cpu {

/// Rows of global memory that will be read soon, to be prefetched a few lines at a time in the
/// shadow of other work. That work counts *turns*, and each turn from `firstTurn` on has its lines.
struct Stream {
  /// The block of `shape` that begins at `corner` of the tile that `load` reads, moved by
  /// `distance` bytes, in at most `turns` turns if that can be done. Nothing if it has no
  /// contiguous rows.
  static std::optional<Stream> of(Program &program, LoadOp load, const Values &corner,
                                  llvm::ArrayRef<int64_t> shape, mlir::Value distance,
                                  int64_t turns);

  mlir::Value countTurns(Code &code) const;
  void prefetch(Code &code, mlir::Value turn) const;

  /// A pointer, then i64 values.
  mlir::Value start, rowStride, rows, firstTurn;
  /// A turn takes `lines` lines of each of `rowsPerTurn` rows, or a row takes several turns.
  int64_t lines = 1, rowsPerTurn = 1, turnsPerRow = 1;
};

} // namespace ridge::cpu
