#pragma once

#include "lib/cpu/lowering/IterationPoint.h"
#include "lib/cpu/lowering/LaneAccess.h"
#include "lib/cpu/lowering/LanePattern.h"
#include "lib/cpu/lowering/PrefetchDistance.h"

namespace ridge::cpu {

/// The positions [begin, end) of a row that a view's bounds leave on, as i64 values.
struct RowRange {
  mlir::Value begin, end;
};

/// The first bound that the load of `tile` has after `position` along the nest's `axis`, or `limit`
/// if that comes first.
mlir::Value findNextBound(ProgramEmitter &program, const TileRef &tile, int axis,
                          mlir::Value position, mlir::Value limit);

/// A load, a store or an atomic at one point of a nest.
///
/// Lanes that are known to be adjacent in memory move as one vector. A load whose lanes have a
/// `LanePattern` is a few vectors and shuffles. Where adjacency depends on data, as for gathered
/// offsets, each vector is tested as it comes.
class GlobalAccess {
public:
  /// `loops` is as in `TileRef`, for the accessed tile.
  GlobalAccess(IterationPoint &point, mlir::Operation *op, llvm::ArrayRef<int> loops);
  /// For an access of the nest's own shape.
  GlobalAccess(IterationPoint &point, mlir::Operation *op);

  mlir::Value read(LoadOp load);
  void write(mlir::Value value);
  /// Makes `dispatch` and `getPointer` aim this many bytes further on.
  void shiftBy(mlir::Value bytes) { shift = bytes; }
  /// Calls `perform` with the lanes' pointers: a single one where they are adjacent.
  Values dispatch(llvm::function_ref<Values(LaneAccess)> perform);

  /// The pointer to the first lane, for a point of one lane or a view without offsets.
  mlir::Value getPointer();
  /// The address of each lane, as i64 values.
  mlir::Value getAddresses();
  /// Emits this iteration's part of a planned prefetch, `lookahead` bytes ahead of the access.
  void prefetch(const PrefetchPlan::Prefetch &plan, const PrefetchDistance &lookahead);
  /// Prefetches the same lanes of a later run, if its line has a lookahead.
  void prefetchLaterRun();
  /// The access's mask and its bounds together.
  mlir::Value getMask();

  bool hasBounds() const;
  /// The positions within the bounds along the row, and an i1: whether the point's row lies within
  /// the bounds on the other axes.
  RowRange getRowRange();
  mlir::Value isRowOn();

private:
  /// Lane `i` lies `offsets[i]` elements of the type `unit` after `base`.
  struct LaneAddresses {
    mlir::Value base, offsets;
    mlir::Type unit;
  };

  mlir::Value evaluate(mlir::Value operand) { return point.evaluate(TileRef{operand, tile.loops}); }
  /// The distance between lanes that strides account for, if it is a constant.
  std::optional<int64_t> getLaneStride() const;
  bool areLanesKnownAdjacent() const;
  bool hasLoadedOffsets();
  mlir::Value toShiftedPointer(mlir::Value address) {
    return code.toPointer(shift ? code.add(address, shift) : address);
  }
  /// What a view's strides account for: the pointer to the row, and the elements from there to the
  /// first lane. They are kept apart so that the first moves out of a loop along the row.
  std::pair<mlir::Value, mlir::Value> locateByStrides();
  LaneAddresses locate();
  /// The lanes' distances from that place in elements, unless they are plainly adjacent.
  std::optional<LanePattern> findPattern();
  /// The pointer to the lowest of such lanes.
  mlir::Value locateFirst(const LanePattern &pattern);
  /// For an access to one element of each aligned pair: whether that is the second. The two halves
  /// can then share their loads.
  std::optional<bool> findParity() const;
  mlir::Value readWithoutPattern(LoadOp load, mlir::Value other);
  mlir::Value readInRegisters(const LaneAccess &lanes, mlir::Value other);
  mlir::Value readScattered(const LaneAccess &lanes, mlir::Value other);
  mlir::Value redirectMaskedRow(mlir::Value pointer);
  /// The stride between the lanes, if it is so small that one wide masked access, which skips the
  /// gaps, beats a gather or a scatter.
  std::optional<int64_t> findSmallStride();
  LaneAccess includeGaps(int64_t stride);
  void writeLanes(mlir::Value value);

  IterationPoint &point;
  ProgramEmitter &program;
  VectorBuilder &code;
  mlir::Operation *op;
  Access access;
  TileRef tile;
  mlir::Type element;
  /// Null, or an i64.
  mlir::Value shift;
  /// Null, or the access's offsets as a line of the point's run. They then count as a stride.
  const Line *line = nullptr;
  /// Null, or its tile of pointers as such a line, if the lanes are adjacent.
  const Line *pointerLine = nullptr;
};

} // namespace ridge::cpu
