// A flat index that is taken apart by `//` and `%` moves in *runs*: between two multiples of a
// divisor, the quotient stays the same and the remainder counts up.
//
//     i          47 48 | 49 50 ... 97 | 98
//     i // 49     0  0 |  1  1 ...  1 |  2
//     i % 49     47 48 |  0  1 ... 48 |  0
//
// A nest that goes run by run divides once for each, and its accesses have plain strides.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

class IterationPoint;

/// A tile that is `first + slope * (position - begin)` throughout a run.
struct Line {
  TileRef tile;
  int64_t slope;
  mlir::Value first;
};

/// The positions [begin, end) of a row, as i64 values.
struct Run {
  const Line *find(const TileRef &tile) const;

  mlir::Value begin, end;
  llvm::SmallVector<Line, 0> lines;
};

/// Finds the divisions on the way to a nest's addresses, and cuts its rows at them.
class RunCutter {
public:
  /// The nest goes along `axis`, and computes the stored tiles `defines` itself.
  RunCutter(ProgramEmitter &program, int axis, llvm::ArrayRef<mlir::Value> defines)
      : program(program), axis(axis), defines(defines) {}

  /// `tile` is the one that a load or a store of the nest accesses.
  void addAccess(mlir::Operation *op, const TileRef &tile);

  /// Whether some divisor may cut a vector in two. Otherwise a `LanePattern` does as well.
  bool isWorthwhile() const;
  /// An i1: whether the runs are long enough to repay their start.
  mlir::Value areLong() const;
  /// The run that begins at `start`, a point of one lane, and ends at `limit` or before. Where a
  /// dividend is negative or huge, or an index is about to wrap, it has a single element.
  Run cut(const IterationPoint &start, mlir::Value limit) const;

private:
  struct Visit {
    TileRef tile;
    bool mayRead;
    /// Nothing if the tile is no line.
    std::optional<int64_t> slope;
    /// Null, or the tile of one value that this one's operand is cut by.
    mlir::Value divisor;
  };

  std::optional<int64_t> findSlope(const TileRef &tile, bool mayRead);
  std::optional<int64_t> combineSlopes(Visit &visit, bool mayRead);
  /// Whether the tile is the same along a row, and is taken as the nest would take it.
  bool isRead(const Visit &visit) const { return visit.mayRead && !visit.tile.dependsOn(axis); }
  mlir::Value evaluate(IterationPoint &start, const Visit &visit) const;
  /// Divides by multiplying. The i1 tells whether that was right, and nothing wraps in the run.
  std::pair<Run, mlir::Value> cutIfRegular(IterationPoint start, mlir::Value limit) const;

  ProgramEmitter &program;
  int axis;
  int numVisits = 0;
  llvm::ArrayRef<mlir::Value> defines;
  /// Each comes after those of its operands.
  std::vector<Visit> visits;
  llvm::SmallVector<TileRef> offsets;
};

} // namespace ridge::cpu
