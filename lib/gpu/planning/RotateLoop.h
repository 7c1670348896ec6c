#pragma once

#include "dialect/gpu/Ops.h"

#include "mlir/IR/IRMapping.h"

namespace ridge::gpu {

/// A loop whose body was cut into a *head* and a *tail*, and now runs the tail of one iteration and
/// then the head of the next. All ops still run in their original order.
///
///     for i in range(n):       if n > 0:
///       head(i)                  head(0)
///       tail(i)                  for i in range(n - 1): tail(i); head(i + 1)
///                                tail(n - 1)
struct RotatedLoop {
  /// Replaces `original`, whose tail starts at `cut`, and leaves it without uses. The tail may use
  /// no buffer that the head allocates.
  RotatedLoop(mlir::scf::ForOp original, mlir::Operation *cut);

  mlir::scf::ForOp loop;
  /// From the original's ops to their copies in the loop, and to those after it.
  mlir::IRMapping headInLoop, tailInLoop, lastTail;
};

} // namespace ridge::gpu
