#pragma once

#include "lib/cpu/Program.h"

namespace ridge::cpu {

/// How many bytes beyond what a load reads at some position to prefetch, as an i64. Null if the
/// load stays in one place, or its next one cannot be told in advance.
mlir::Value getPrefetchDistance(Program &program, PrefetchPlan::Prefetch prefetch);

/// Rows of global memory that will be read soon, to be prefetched a line at a time in the shadow of
/// other work. Prefetches never fault, so a wrong guess costs only time.
struct Stream {
  /// The tile that `load` will read in the next trip of the loop around it, if its place can be
  /// told in advance.
  static std::optional<Stream> ofNextTrip(Program &program, LoadOp load);

  /// Prefetches the line with the given i64 number, which wraps around.
  void prefetch(Code &code, mlir::Value line) const;
  int64_t getNumLines() const { return rows * linesPerRow; }

  /// A pointer, and an i64 number of bytes.
  mlir::Value start, rowStride;
  int64_t rows, linesPerRow;
};

} // namespace ridge::cpu
