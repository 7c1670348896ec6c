#pragma once

#include "lib/cpu/lowering/IterationPoint.h"
#include "lib/cpu/lowering/Lines.h"

namespace ridge::cpu {

inline unsigned getBits(mlir::Value value) {
  return mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

/// An op that compares changes sides where the first of these operands becomes less than the
/// second, or ceases to be. If there is only one, the second is zero.
llvm::SmallVector<size_t, 3> getSides(const Lines::Entry &entry);
/// By how much `a - b` may move towards that place and stay on its side, without a sign.
mlir::Value measureToKink(VectorBuilder &code, mlir::Value isLess, mlir::Value a, mlir::Value b);

/// The runs that begin at some positions of a row. Each value is a vector with a lane for each
/// run, or a scalar for all of them.
struct Round {
  /// As i32 values. A run is empty unless it `isActive`.
  mlir::Value begins, ends, isActive;
  /// An i1: whether all of this is right. A vector's divisions take short cuts, which a negative or
  /// huge operand can spoil.
  mlir::Value holds;
  /// For each of the `Lines`. A slope has its line's type.
  Values firsts, slopes;
};

/// Evaluates the lines of one row, and finds how far their runs reach.
class RunCutter {
public:
  /// Emits the lines that are the same in all runs. `begin` is some position in the inside zone.
  RunCutter(const Lines &lines, const IterationPoint &row, mlir::Value begin);

  /// What is the same in all rounds: the fixed lines and the slopes without kinks. The rest is
  /// null.
  const Round &getFixed() const { return fixed; }
  /// Whether a round evaluates a line. A load that no cut and no slope depends on is left to each
  /// run, and so is what follows from it.
  bool isInRound(size_t number) const { return areInRound[number]; }
  /// A point of one lane at the beginning of `run`.
  IterationPoint enter(const Run &run) const;
  /// A line at such a point, whose run has the line's operands.
  static mlir::Value evaluate(IterationPoint &point, const Lines::Entry &entry);

  /// The distance after which the runs are likely to repeat, as an i64.
  mlir::Value findPeriod() const;
  /// The runs that begin at `begins` and end at `limits` or before; both are i32 scalars or
  /// vectors. Where an index is about to wrap, a run ends too.
  Round cut(mlir::Value begins, mlir::Value limits) const;

private:
  /// A guess: whether something was subtracted on the way to a division.
  bool isDividendNegative(const Lines::Entry &entry) const;
  mlir::Value loadByLane(const Lines::Entry &entry, const Round &round) const;
  mlir::Value divideQuickly(const Lines::Entry &entry, Round &round) const;
  mlir::Value findSlope(const Lines::Entry &entry, const Round &round) const;
  void evaluateLines(Round &round) const;
  /// These give the steps from a run's first element to the last one that it may have, without a
  /// sign.
  mlir::Value countStepsToWrap(size_t number, const Round &round) const;
  mlir::Value countStepsToMultiple(size_t number, const Round &round) const;
  mlir::Value countStepsToKink(size_t number, const Round &round) const;

  ProgramEmitter &program;
  VectorBuilder &code;
  const Lines &lines;
  llvm::ArrayRef<Lines::Entry> entries;
  const IterationPoint &row;
  /// Has the fixed lines.
  Run start;
  Round fixed;
  llvm::SmallVector<bool> areInRound;
};

} // namespace ridge::cpu
