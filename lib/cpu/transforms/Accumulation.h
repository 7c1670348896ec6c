#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

/// A row of so many vectors stays in registers while a loop carries it.
inline constexpr int64_t kMaxHeldVectors = 8;

/// A value that a loop carries only to combine it with a term in each iteration, as in
/// `carried + term` or `where(mask, carried + term, carried)`.
struct Accumulation {
  static std::optional<Accumulation> match(mlir::BlockArgument carried);

  /// Whether `reduce` combines by the same op, and that has a neutral element.
  bool combinesAs(ReduceOp reduce) const;

  mlir::Operation *combine;
  mlir::OpOperand *term;
  /// The `where`, if there is one.
  mlir::arith::SelectOp guard;
  /// Null, or the reduction by the same op that is all that uses the loop's result. It would give
  /// the same if the terms were shared out among the elements in any other way.
  ReduceOp last;
};

} // namespace ridge::cpu
