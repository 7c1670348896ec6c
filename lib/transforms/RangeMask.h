#pragma once

#include "lib/transforms/StridedForm.h"

namespace ridge {

/// A mask as `condition && rest[i] && lower[a] <= i[a] < upper[a]` on every axis `a`. A null value
/// stands for no restriction. Any mask has this form, if only by being all `rest`.
struct RangeMask {
  /// `i32` scalars from 0 to the size of the axis. Null along axes of size 1.
  struct Range {
    mlir::Value lower, upper;
    /// The range is empty unless this scalar holds.
    mlir::Value condition;
  };

  /// A comparison of `start + step * i` along an axis, which is a range only if that sum does not
  /// wrap.
  struct Pending {
    unsigned axis;
    mlir::Value start;
    /// The step times the size of the axis.
    int64_t span;
    Range range;
    /// Set for a lower bound that every wrapped index fails.
    bool excludesWrapped;
    /// The comparison itself, in the shape of the mask.
    mlir::Value tile;
  };

  /// Moves each pending comparison to the ranges if that is right for an access to `pointers`, and
  /// else to the rest.
  void settle(mlir::ImplicitLocOpBuilder &builder, const StridedForm &pointers);

  llvm::SmallVector<Range, 2> ranges;
  mlir::Value condition;
  mlir::Value rest;
  /// These must hold too.
  llvm::SmallVector<Pending, 0> pending;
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
