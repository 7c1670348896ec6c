#pragma once

#include "lib/cpu/Point.h"

namespace ridge::cpu {

/// A `ridge.reduce` within a nest. Along the vector axis, each lane keeps a partial result in
/// registers, and the lanes are combined once at the end of the row. Along any other axis, the
/// result's buffer holds the partial results.
class Reduction {
public:
  Reduction(Program &program, ReduceOp op, int64_t lanes);

  /// How many values the loop along a row carries.
  size_t getNumCarried() const { return isAlongRow ? numSources : 0; }

  Values begin();
  Values update(Point &point, mlir::ValueRange carried);
  void finish(const Values &row, mlir::ValueRange carried);

private:
  Values getResultIndex(Values index);

  Program &program;
  Code &code;
  ReduceOp op;
  int64_t lanes;
  size_t numSources;
  bool isAlongRow;
  /// What leaves any value unchanged when combined with it; null if none is known.
  mlir::TypedAttr neutral;
};

} // namespace ridge::cpu
