#pragma once

#include "lib/transforms/StridedForm.h"

namespace ridge {

/// A mask as `condition && rest[i] && lower[a] <= i[a] < upper[a]` on every axis `a`. A null value
/// stands for no restriction. Any mask has this form, if only by being all `rest`.
struct RangeMask {
  /// `i32` scalars from 0 to the size of the axis. Null along axes of size 1.
  struct Range {
    mlir::Value lower, upper;
  };

  llvm::SmallVector<Range, 2> ranges;
  mlir::Value condition;
  mlir::Value rest;
};

/// Finds the range forms of a function's masks, as `StridedForms` does for its indices.
class RangeMasks {
public:
  void visit(mlir::Operation *op, const StridedForms &indices, const AxisAnalysis &facts);
  RangeMask get(mlir::Value mask) const;

private:
  llvm::DenseMap<mlir::Value, RangeMask> masks;
};

} // namespace ridge
