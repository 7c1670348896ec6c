// The decisions behind a dot's code, as pure functions that the cost model can call too.

#pragma once

#include "dialect/ridge/Ops.h"
#include "lib/cpu/Machine.h"
#include "lib/cpu/TileFormat.h"

namespace ridge::cpu {

/// A dot runs as *micro-kernels*, each of which keeps a block of the result in registers while it
/// walks the whole depth. A step loads `vectors` vectors of one row of the right operand, and
/// multiplies them by one element from each of `rows` rows of the left operand.
///
/// The right operand is packed into panels as wide as the block, once for each dot that runs. The
/// left one is reached through a table of row pointers, so it can stay in global memory.
struct DotPlan {
  struct Operand {
    mlir::Value tile;
    /// The form in which the micro-kernel reads the tile from the arena.
    TileFormat format;
  };

  DotPlan(DotOp dot, const Machine &machine);

  int64_t rows, vectors, lanes;
  /// 2 where one instruction multiplies two steps of the depth: for bf16, and for i8 widened to
  /// i16. A step is then a pair, and neighbouring rows of a panel are interleaved.
  int64_t productsPerStep = 1;
  Operand lhs, rhs;
  /// Whether `lhs.tile` is the transpose of the left operand, which then is never formed.
  bool isLhsTransposed = false;

  int64_t columns() const { return vectors * lanes; }
};

} // namespace ridge::cpu
