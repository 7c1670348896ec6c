#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

bool isSum(ReduceOp reduce);

/// Whether a tile of floats comes from integers, or from floats of a small range. Only then may a
/// scale go into it early, since the product of any two floats may overflow or underflow.
bool isQuantised(mlir::Value tile);

/// The factors of a sum of products that is a matrix times a vector.
struct MatrixAndVector {
  static std::optional<MatrixAndVector> match(mlir::Value products, unsigned axis);

  mlir::Value matrix, vector;
  /// Null, or a further factor of the matrix, which the kernel applies after the vector.
  mlir::Value scales;
};

} // namespace ridge::cpu
