// A flat index that is taken apart by `//` and `%` moves in *runs*: between two multiples of a
// divisor, the quotient stays the same and the remainder counts up.
//
//     i          47 48 | 49 50 ... 97 | 98
//     i // 49     0  0 |  1  1 ...  1 |  2
//     i % 49     47 48 |  0  1 ... 48 |  0
//
// A nest that goes run by run divides once for each, and its accesses have plain strides. Most
// runs are followed by others of their length, in which each line has moved by a fixed step. Such a
// *series* needs the divisions only once.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

class IterationPoint;

/// A tile that is `first + slope * (position - begin)` throughout a run.
struct Line {
  TileRef tile;
  int64_t slope;
  mlir::Value first;
  /// Null, or by how much `first` grows from one run of a series to the next.
  mlir::Value step;
  /// Whether any code has asked for it.
  mutable bool isUsed = false;
};

/// The positions [begin, end) of a row, as i64 values.
struct Run {
  const Line *find(const TileRef &tile) const;

  mlir::Value begin, end;
  llvm::SmallVector<Line, 0> lines;
};

/// `count` runs of one length, each of which begins where the last one ends.
struct Series {
  Run first;
  mlir::Value count;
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
  /// Whether the runs or their lines may differ along another of the nest's axes.
  bool dependsOn(int otherAxis) const;
  /// An i1: whether the runs are long enough to repay their start.
  mlir::Value areLong() const;
  /// The run that begins at `start`, a point of one lane, and ends at `limit` or before. Where a
  /// dividend is negative or huge, or an index is about to wrap, it has a single element.
  /// The series of the runs that are like it also ends at `limit` or before.
  Series cut(const IterationPoint &start, mlir::Value limit) const;
  /// The run with this `number` in a series that was cut at `start`, if each is `length` long.
  Run getRun(const IterationPoint &start, const Series &series, mlir::Value number,
             mlir::Value length) const;
  /// An i1: whether the lines that were computed anew for `run` do not wrap in it.
  mlir::Value wrapsNowhere(const Series &series, const Run &run) const;
  /// An i1: whether a series may count as one long run, for the lines that were used of `run`.
  mlir::Value isOneRun(const Series &series, const Run &run) const;

private:
  struct Visit {
    TileRef tile;
    bool mayRead;
    /// Nothing if the tile is no line.
    std::optional<int64_t> slope;
    /// Null, or the tile of one value that this one's operand is cut by.
    mlir::Value divisor;
    /// Whether the tile is a line that is the same in all runs of a row.
    bool isFixed = false;
    /// Whether it is a stored load, which is read from the arena. Its bounds end runs too.
    bool isStoredLoad = false;
  };

  std::optional<int64_t> findSlope(const TileRef &tile, bool mayRead);
  std::optional<int64_t> combineSlopes(Visit &visit, bool mayRead);
  /// Whether the tile is the same along a row, and is taken as the nest would take it.
  bool isRead(const Visit &visit) const { return visit.mayRead && !visit.tile.dependsOn(axis); }
  mlir::Value evaluate(IterationPoint &start, const Visit &visit) const;
  /// `limit`, or the next bound of a stored load if that comes first.
  mlir::Value limitToBounds(mlir::Value begin, mlir::Value limit) const;
  /// Divides by multiplying. The i1 tells whether that was right, and nothing wraps in the run.
  std::pair<Run, mlir::Value> cutIfRegular(IterationPoint start, mlir::Value limit) const;
  const Visit &findLine(const TileRef &tile) const;
  auto getLines() const {
    return llvm::make_filter_range(visits, [](const Visit &visit) { return visit.slope; });
  }
  /// The tiles that must not wrap: those that are widened, divided or offsets. Sums and products
  /// stay on their lines as they wrap.
  llvm::SmallVector<TileRef> listUnwrapped() const;
  /// For each line, whether it moves by a fixed step. Empty if too few do for a series.
  llvm::SmallVector<bool> findStepping() const;
  /// Gives the lines of a regular run their steps, and returns the length of its series.
  mlir::Value findSteps(Run &run, mlir::Value limit, llvm::ArrayRef<bool> isStepping) const;

  ProgramEmitter &program;
  int axis;
  int numVisits = 0;
  llvm::ArrayRef<mlir::Value> defines;
  /// Each comes after those of its operands.
  std::vector<Visit> visits;
  llvm::SmallVector<TileRef> offsets;
};

} // namespace ridge::cpu
