// Cuts a row into runs (see `Run`), in *rounds* that fill a table.
//
// The first round cuts them one after another, for one period of the row's divisions. Later rounds
// guess that this pattern repeats, so they can give each lane of a vector a run of its own, and
// check the guess. The divisions for all of those runs then cost as much as those for one vector.
// The rounds that follow in a `Series` need none.

#pragma once

#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/RunCutter.h"

namespace ridge::cpu {

/// How a loop over the runs takes what the earlier ones have left of each: as many whole vectors as
/// fit, or one under a mask. The last pass takes all.
struct RunPass {
  int64_t lanes;
  bool isMasked = false;
};

/// A round is cut before the last one's runs are done, so that those hide its latency.
class RunTable {
public:
  /// For each pass, `places` has a bit for each place in the table whose run needs it.
  using RoundEmitter =
      llvm::function_ref<Values(llvm::ArrayRef<mlir::Value> places, Values carried)>;

  /// `mayOverlap` is null, or an i1: whether a pass may end in a vector that overlaps the one
  /// before.
  RunTable(ProgramEmitter &program, const Lines &lines, const RunCutter &cutter, RowRange range,
           llvm::ArrayRef<RunPass> passes, mlir::Value mayOverlap);

  /// Emits the loop over the rounds, and returns what it carries at the end.
  Values forEachRound(Values initial, RoundEmitter emitRound);

  /// These are for a round's emitter, and give i64 values. A pass stops so many positions after the
  /// run's beginning.
  mlir::Value readBegin(mlir::Value place) { return code.resize(read(begins, place), 64); }
  mlir::Value readStop(size_t pass, mlir::Value place) {
    return code.resize(read(stops[pass], place), 64);
  }
  /// The place of the run that is `distance` further on, or at most a round. It may hold anything.
  mlir::Value findLater(mlir::Value place, mlir::Value distance);
  /// These have the line's type.
  mlir::Value readFirst(size_t line, mlir::Value place) { return read(firsts[line], place); }
  mlir::Value readSlope(size_t line, mlir::Value place) { return read(slopes[line], place); }

private:
  /// One value of each run. It has room for two rounds, one after the other.
  struct Column {
    bool isUsed() const { return !llvm::all_of(reads, std::mem_fn(&mlir::Value::use_empty)); }

    TileBuffer buffer;
    Values reads;
    /// If it `grows` in a series, by how much in each round.
    TileBuffer drifts;
    bool grows = false;
  };

  /// The outcome of a round, as i64 values.
  struct Progress {
    static Progress take(Values &values);
    Values getValues() const { return {position, stride, lanes, following}; }

    /// Where its runs end.
    mlir::Value position;
    /// The length of the pattern that is expected from there on, or 0.
    mlir::Value stride;
    /// For one pass after another, a bit for each lane whose run needs it.
    mlir::Value lanes;
    /// How many rounds follow it in its series.
    mlir::Value following;
  };

  TileBuffer borrow(mlir::Type element, int64_t size);
  Column borrowColumn(mlir::Type element);
  mlir::Value read(Column &column, mlir::Value place);
  mlir::Value toBits(mlir::Value mask);
  mlir::Value moveBits(mlir::Value bits, mlir::Value distance);

  /// Returns the `lanes` of a `Progress`.
  mlir::Value write(const Round &round, mlir::Value isWanted, mlir::Value place);
  mlir::Value findContinuing(const Round &round);
  Values mergeRuns(const Round &round, mlir::Value continuing);
  mlir::Value writePattern(mlir::Value place, mlir::Value number, mlir::Value period);
  mlir::Value beginSeries(const Round &round, const Progress &now);

  /// These put a round into the table at `place`, and return its `Progress`.
  Values fillInOrder(mlir::Value place, mlir::Value position, mlir::Value learns);
  Values fillByPattern(mlir::Value place, const Progress &last);
  Values fillBySeries(mlir::Value place, const Progress &last);
  Values fill(mlir::Value place, const Progress &last);

  VectorBuilder &code;
  Arena &arena;
  const Lines &lines;
  llvm::ArrayRef<Lines::Entry> entries;
  const RunCutter &cutter;
  mlir::Value begin, end;
  llvm::ArrayRef<RunPass> passes;
  mlir::Value mayOverlap;
  /// The runs of a round.
  int64_t count;
  bool hasSeries;
  Arena::Borrowing borrowing;
  /// Where the expected runs begin, counted from the first. Then follows the end of the last one.
  TileBuffer pattern;
  /// What `findContinuing` gave for the last round of this pattern.
  TileBuffer lastContinuing;
  /// How many more rounds may search for a series in vain.
  TileBuffer attemptsLeft;
  Column begins;
  /// For each of the passes, and for each of the lines.
  llvm::SmallVector<Column, 0> stops, firsts, slopes;
};

} // namespace ridge::cpu
