#pragma once

#include "autotune/roofline/Slicer.h"

namespace ridge::autotune {

/// Tells useful work from padding. An element is padding if it was computed from one that a load
/// masked off, or if every store that it reaches masks it off.
class PaddingAnalysis {
public:
  explicit PaddingAnalysis(Slicer &slicer) : slicer(slicer), builder(slicer.getBuilder()) {}

  /// Whether the element at `index` of a tile matters.
  Expression isUseful(mlir::Value value, llvm::ArrayRef<Expression> index);
  /// Whether one of a dot's products does. `index` is the result's, followed by the position on K.
  Expression isUsefulProduct(DotOp dot, llvm::ArrayRef<Expression> index);

private:
  using Index = llvm::ArrayRef<Expression>;

  Expression isReal(mlir::Value value, Index index);
  Expression computeIsReal(mlir::OpResult result, Index index);
  Expression areFactorsReal(DotOp dot, Index resultIndex, Expression k);
  Expression isNeeded(mlir::Value value, Index index);

  Slicer &slicer;
  ExpressionBuilder &builder;
  llvm::BumpPtrAllocator indices;
  llvm::DenseMap<std::pair<mlir::Value, Index>, Expression> real;
};

} // namespace ridge::autotune
