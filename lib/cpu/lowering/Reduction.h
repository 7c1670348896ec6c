#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// A `ridge.reduce` within a nest. Along the vector axis, each lane keeps a partial result in
/// registers, and the lanes are combined once at the end of the row. Along any other axis, the
/// result's buffer holds the partial results.
class Reduction {
public:
  Reduction(ProgramEmitter &program, ReduceOp op, int64_t lanes);

  /// How many values the loop along a row carries.
  size_t getNumCarried() const { return isAlongRow ? numSources : 0; }

  /// Whether it goes along the row, by one op with a neutral element.
  bool isPlainAlongRow() const { return isAlongRow && neutral; }
  /// The same across rows, which lets it take a band of them in registers.
  bool isPlainAcrossRows() const { return !isAlongRow && neutral; }
  /// Whether a row may come in runs, whose vectors are only partly on.
  bool allowsRuns() const { return !isAlongRow || neutral; }
  /// For a plain one, an i1: whether the point's element gives itself when combined with itself.
  mlir::Value ignoresRepeats(IterationPoint &point);

  /// For a plain one, as a scalar.
  mlir::Value getNeutral();

  Values begin();
  Values update(IterationPoint &point, mlir::ValueRange carried);
  /// For a band: its lanes after one more of its rows, and how they join the result at the point in
  /// its first row.
  mlir::Value updateBand(IterationPoint &point, mlir::Value partial);
  void finishBand(IterationPoint &point, mlir::Value partial) { accumulate(point, {partial}, {}); }

  void finish(const Values &row, mlir::ValueRange carried);

private:
  Values getResultIndex(Values index);
  Values accumulate(IterationPoint &point, const Values &elements, mlir::ValueRange carried);

  ProgramEmitter &program;
  VectorBuilder &code;
  ReduceOp op;
  int64_t lanes;
  size_t numSources;
  bool isAlongRow;
  /// What leaves any value unchanged when combined with it; null if none is known.
  mlir::TypedAttr neutral;
};

} // namespace ridge::cpu
