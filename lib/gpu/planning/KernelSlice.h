#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/IRMapping.h"

namespace ridge::gpu {

/// The backward slice of some ops, its *roots*, within a whole kernel or a role: what their
/// operands need, and the control flow that decides how often they run. A helper role runs a clone
/// of it.
class KernelSlice {
public:
  /// Adds the roots, and returns false, changing nothing, if they depend on an op without regions
  /// of control flow for which `mayRepeat` does not hold, or on a load among the roots.
  bool add(llvm::ArrayRef<mlir::Operation *> added,
           llvm::function_ref<bool(mlir::Operation *)> mayRepeat);

  bool needs(mlir::Value value) const { return values.contains(value); }

  /// Clones the part of `block` that is in the slice, but not its terminator. Loops and branches
  /// keep only the values that the slice needs. The loads that were added lose their `other`.
  void clone(mlir::Block &block, mlir::OpBuilder &builder, mlir::IRMapping &mapping) const;

private:
  /// The clones of those `sources` for which the slice needs the value in `targets`.
  llvm::SmallVector<mlir::Value> select(mlir::ValueRange sources, mlir::ValueRange targets,
                                        const mlir::IRMapping &mapping) const;
  /// Maps those `originals` that the slice needs to `clones`.
  void bind(mlir::ValueRange originals, mlir::ValueRange clones, mlir::IRMapping &mapping) const;

  mlir::Operation *clone(mlir::scf::ForOp loop, mlir::OpBuilder &builder,
                         mlir::IRMapping &mapping) const;
  mlir::Operation *clone(mlir::scf::WhileOp loop, mlir::OpBuilder &builder,
                         mlir::IRMapping &mapping) const;
  mlir::Operation *clone(mlir::scf::IfOp branch, mlir::OpBuilder &builder,
                         mlir::IRMapping &mapping) const;

  llvm::DenseSet<mlir::Operation *> ops, roots;
  llvm::DenseSet<mlir::Value> values;
};

} // namespace ridge::gpu
