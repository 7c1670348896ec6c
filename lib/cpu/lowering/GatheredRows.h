#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// The addresses of the array that a pointer leads into. There are none if the launch has not said.
struct ArrayRange {
  static std::optional<ArrayRange> of(ProgramEmitter &program, mlir::Value pointer);

  /// Reads an element of `type` early, if it lies in the array. Else the result is zero.
  mlir::Value peek(VectorBuilder &code, mlir::Value address, mlir::Type type) const;

  mlir::Value begin, bytes;
};

/// Finds the row to prefetch for a load whose rows are gathered. The indices of the next tile most
/// likely follow those of this one in their array, so they are read from there. Where that cannot
/// be done, the prefetches stop at the tile's last row, and the next tile may catch up on its first
/// ones.
class GatheredRows {
public:
  /// `rowsAhead` is an i64. `isLeftAlone` is an i1: whether the processor's own prefetcher is
  /// better.
  GatheredRows(ProgramEmitter &program, mlir::Operation *load, int rowAxis, mlir::Value rowsAhead,
               mlir::Value isLeftAlone, bool catchesUp);

  /// The bytes from the row of this point to the one to prefetch.
  mlir::Value beginRow(const IterationPoint &row) const;

  /// An i1, which is also false if the rows come from an array that stays in L2.
  mlir::Value isNeeded;

private:
  bool findSteps(ProgramEmitter &program, const TileRef &tile);
  IterationPoint getRowStart(const IterationPoint &row, mlir::Value position) const;
  mlir::Value locate(IterationPoint point) const;
  mlir::Value locatePastTile(const IterationPoint &row) const;
  mlir::Value locateInTile(const IterationPoint &row) const;

  mlir::Operation *load;
  int rowAxis;
  mlir::Value rowsAhead;
  bool catchesUp;
  /// The tiles that lead to the offsets, in order, and the array of each that is loaded.
  llvm::SmallVector<std::pair<TileRef, std::optional<ArrayRange>>> steps;
  /// An i1: whether those can be evaluated past the tile.
  mlir::Value goesOn;
};

} // namespace ridge::cpu
