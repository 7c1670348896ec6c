#pragma once

#include "lib/cpu/LaneAccess.h"
#include "lib/cpu/Point.h"

namespace ridge::cpu {

/// The positions [begin, end) of a row that a view's bounds leave on, as i64 values.
struct Span {
  mlir::Value begin, end;
};

/// A load, a store or an atomic at one point of a nest.
///
/// Lanes that are known to be adjacent in memory move as one vector. Where that depends on data, as
/// for wrapped or gathered offsets, each vector is tested as it comes.
class GlobalAccess {
public:
  /// `loops` is as in `TileRef`, for the accessed tile.
  GlobalAccess(Point &point, mlir::Operation *op, llvm::ArrayRef<int> loops);
  /// For an access of the nest's own shape.
  GlobalAccess(Point &point, mlir::Operation *op);

  mlir::Value read(LoadOp load);
  void write(mlir::Value value);

  /// The pointer to the first lane, for a point of one lane or a view without offsets.
  mlir::Value getPointer();
  /// Prefetches the lines that lie `distance` bytes beyond the lanes of a view without offsets.
  void prefetch(mlir::Value distance, int level);
  /// The access's mask and its bounds together.
  mlir::Value getMask();

  bool hasBounds() const;
  /// Needs only the point's row. The span is empty if the bounds turn that row off.
  Span getSpan();

private:
  /// Lane `i` lies `offsets[i]` elements of the type `unit` after `base`.
  struct Lanes {
    mlir::Value base, offsets;
    mlir::Type unit;
  };

  mlir::Value evaluate(mlir::Value operand) { return point.evaluate(TileRef{operand, tile.loops}); }
  Lanes locate();
  mlir::Value avoidWildRow(mlir::Value pointer);
  Values dispatch(llvm::function_ref<Values(LaneAccess)> perform);

  Point &point;
  Program &program;
  Code &code;
  Access access;
  TileRef tile;
  mlir::Type element;
};

} // namespace ridge::cpu
