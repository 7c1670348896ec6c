#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

bool isSum(ReduceOp reduce);

/// The factors of a sum of products that is a matrix times a vector.
struct MatrixAndVector {
  static std::optional<MatrixAndVector> match(mlir::Value products, unsigned axis);

  mlir::Value matrix, vector;
  /// Null, or a further factor of the matrix, which the kernel applies after the vector.
  mlir::Value scales;
};

} // namespace ridge::cpu
