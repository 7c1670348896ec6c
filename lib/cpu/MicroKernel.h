#pragma once

#include "lib/cpu/DotPlan.h"
#include "lib/cpu/Lookahead.h"

namespace ridge::cpu {

/// A function that computes a band of rows of a dot, block by block (see `DotPlan`). It stands
/// apart from the program so that its inner loop has all the registers to itself.
///
/// Sums start from zero and are added to the accumulator at the end, which leaves its lines time
/// to arrive. Between steps of the depth, it prefetches the next band's rows and some streams.
struct MicroKernel {
  /// What changes from call to call.
  struct Band {
    /// Points to an i64 address for each row of this band of the left operand, then of the next.
    mlir::Value rowTable;
    /// Pointers to the packed right operand and to the band's first row of the result.
    mlir::Value rhs, result;
    /// How many columns are needed, and how many steps of the depth can contribute.
    mlir::Value width, depth;
    /// How far the streams have been prefetched.
    mlir::Value cursor;
  };

  /// Defines the function for `rows` rows, calls it, and returns the new cursor.
  mlir::Value emitCall(Code &caller, int64_t rows, const Band &band) const;

  DotOp dot;
  const DotPlan &plan;
  /// An i1: whether the accumulator is known to be zero, and so is not read.
  mlir::Value overwrites;
  /// Whether the width may end within a block.
  bool isRagged;
  bool prefetchesResult, prefetchesRows;
  llvm::SmallVector<Stream, 2> streams;
};

} // namespace ridge::cpu
