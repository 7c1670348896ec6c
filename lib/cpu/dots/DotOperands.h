// Brings the operands of a dot to where its micro-kernels read them.

#pragma once

#include "lib/cpu/dots/MicroKernel.h"
#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// The part of a dot that has to be computed.
struct DotExtent {
  DotExtent(ProgramEmitter &program, DotOp dot);

  DotOp dot;
  DotBlocking blocking;
  /// The part of the result that is needed.
  IterationSpace space;
  int rowAxis, columnAxis;
  /// An i64: the part of K beyond which both operands are zero, rounded up to whole steps.
  mlir::Value depth;
};

/// The right operand is packed into panels by an ordinary nest, or read in place if the dot has too
/// few rows to repay packing. The constructor emits the packing, into space borrowed from the
/// arena or into the slot of a `KeptOperand`.
class RightOperand {
public:
  RightOperand(ProgramEmitter &program, const DotExtent &extent);

  /// Points `kernel` to the matrix of the batch that begins at `matrix`.
  void select(MicroKernel &kernel, const Values &matrix);
  /// An i1: whether packing is left to the first band, where its copying overlaps with arithmetic.
  mlir::Value isPackedByBand() const { return isLate; }
  /// A copy of `kernel` for that band.
  MicroKernel packInBand(MicroKernel kernel);
  /// Has `kernel` prefetch the right operand's next tile during the dot's last chunks, so that it
  /// is still in the cache when it is packed.
  void prefetchNextTile(MicroKernel &kernel);

private:
  void pack(const IterationSpace &needed);
  /// The values of `MicroKernel::rhs` and the two after it, for reading `source` in place.
  Values locateInMemory(LoadOp source, const Values &matrix);
  mlir::Value computeColumnBiases(mlir::Value panels);

  ProgramEmitter &program;
  VectorBuilder &code;
  const DotExtent &extent;
  const DotBlocking &blocking;
  TileBuffer packed;
  /// `load` is null unless the plan allows reading in place. `isInPlace`, an i1, adds the test at
  /// run time that its bounds mask nothing that is needed.
  LoadOp load;
  mlir::Value isInPlace;
  /// An i1: whether an earlier program has left it packed.
  mlir::Value isKept, isLate;
};

/// The left operand is read in place if it can be, and otherwise packed a strip of rows at a time,
/// just before its use. Either way, the micro-kernel finds its rows through a table of addresses.
/// The strip and the table are borrowed from the arena.
class LeftOperand {
public:
  LeftOperand(ProgramEmitter &program, const DotExtent &extent);

  int64_t getStripRows() const { return stripRows; }
  bool mayBeInPlace() const { return load && !isInPieces(); }

  /// Prepares the rows from the index `first` up to `end`.
  void beginStrip(const Values &first, mlir::Value end);
  /// The entry of the table for a row, counted from the strip's first.
  mlir::Value getTableEntry(mlir::Value row);
  /// Has `kernel` prefetch the strip after the one at `first`, which may be in the next tile.
  void prefetchNextStrip(MicroKernel &kernel, const Values &first);

private:
  /// Swaps rows and columns, if the plan packs the operand's transpose.
  template <typename Index>
  Index orient(Index index) const;
  void fillTable(const Values &first, mlir::Value end, mlir::Value limit, int64_t lanes,
                 llvm::function_ref<mlir::Value(IterationPoint &)> locate);
  bool canLocateRowsTogether() const;
  bool isInPieces() const { return piece < DotOp(extent.dot).getK(); }
  /// Fills the table with the rows in global memory, from the column of `first` on.
  void locateRows(const Values &first, mlir::Value end);
  void copyPieces(const Values &first, mlir::Value end);
  /// For the strip from the row `top` on: how many lines of each step the micro-kernels of the last
  /// strip copy, which is all or none, and where to.
  mlir::Value countCopiedLines(mlir::Value top);
  TileBuffer locateCopiedStrip(mlir::Value top);

  ProgramEmitter &program;
  VectorBuilder &code;
  const DotExtent &extent;
  const DotBlocking &blocking;
  int64_t stripRows;
  TileBuffer strip, table;
  /// As for the right operand.
  LoadOp load;
  mlir::Value isInPlace;
  /// Null, or the load of a transposed operand, whose strips are packed as they are prefetched.
  LoadOp copied;
  /// See `getRowPiece`.
  int64_t piece = 0;
  /// If the load has a mask, a row of zeros that stands in for each row that is off.
  mlir::Value zeros;
};

} // namespace ridge::cpu
