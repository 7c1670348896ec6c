// The register blocking and the packed forms of a dot. `dots/Dot.h` shows the loops that use them.

#pragma once

#include "dialect/ridge/Ops.h"
#include "lib/cpu/Machine.h"
#include "lib/cpu/planning/TileFormat.h"

namespace ridge::cpu {

/// A dot runs as calls of *micro-kernels*. Each keeps a block of `rows` x `columns()` sums (MR x
/// NR) in vector registers while it runs along all of K, the *depth*. One *step* of that loop is an
/// outer product: it loads `vectors` vectors from a row of the right operand, broadcasts one
/// element from each of `rows` rows of the left operand, and does `rows * vectors` multiply-adds.
///
/// The right operand is packed into panels as wide as the block, each time the dot runs. The left
/// one is reached through a table of row pointers, so that the same code can read it packed or in
/// place in global memory.
struct DotBlocking {
  struct PackedOperand {
    mlir::Value tile;
    /// The form in which the micro-kernel reads the tile from the arena.
    TileFormat format;
  };

  DotBlocking(DotOp dot, const Machine &machine);

  int64_t rows, vectors, lanes;
  mlir::Type sumType;
  /// More than 1 where one instruction multiplies several elements of the depth: 2 for bf16, and 4
  /// for i8, or 2 if it is widened to i16. Those make one step, and are interleaved in a panel.
  int64_t productsPerStep = 1;
  /// The loop over K is strip-mined into *chunks* of this many steps, with prefetches between them.
  /// A chunk consumes at most one cache line of each row of the left operand.
  int64_t stepsPerChunk;
  /// How many steps the innermost loop of a full block does in one unrolled iteration.
  int64_t unrollFactor = 1;
  /// How many rows of the left operand each block prefetches for the next band of `rows` rows.
  int64_t prefetchedRows;
  /// The most vectors of sums that leave enough registers for the operands.
  int64_t maxSums;
  PackedOperand lhs, rhs;
  /// Whether `lhs.tile` is the transpose of the left operand, which then is never formed.
  bool isLhsTransposed = false;
  /// Whether the right operand is a transposition that only this dot uses. The dot then does it
  /// itself, as its packing, unless it turns out thin.
  bool isRhsTransposed = false;
  /// A left operand that needs packing is packed in *strips* of this many rows (MC), each just
  /// before its use.
  int64_t stripRows;
  TileFormat stripFormat;
  /// Whether the dot has too few rows to repay packing a right operand that needs no conversion.
  bool prefersRhsInPlace;

  /// The right operand, or the tile that it is the transpose of.
  mlir::Value getRhsAsItLies() const {
    return isRhsTransposed ? rhs.tile.getDefiningOp()->getOperand(0) : rhs.tile;
  }
  int64_t columns() const { return vectors * lanes; }
  int64_t getRowsOfThinnestBand() const { return std::min<int64_t>(rows, 2); }
  /// VNNI multiplies unsigned bytes by signed ones. So 128 is added to each element of the left
  /// operand, and the sums start from -128 times the right operand's column sums to make up for it.
  bool biasesLhs() const { return productsPerStep == 4; }
};

/// Whether the loop around a dot carries its result to its accumulator, and nothing else in the
/// loop sees either.
bool accumulatesInLoop(DotOp dot);

/// The depth to which `ridge-cpu-merge-steps` brings a dot, if its loop is of the right form.
int64_t getMergedDepth(DotOp dot, const Machine &machine);

} // namespace ridge::cpu
