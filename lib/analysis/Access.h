#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge {

/// The addresses and the mask of a load, a store or an atomic, in one form whether or not it goes
/// through a view. Element `i` is at `base[i] + sum(strides[a] * i[a]) + offsets[i]`, and is
/// accessed if `mask[i]` holds and `lower[a] <= i[a] < upper[a]` on every axis `a`.
struct Access {
  /// Nothing if `op` does not access global memory.
  static std::optional<Access> of(mlir::Operation *op);
  static Access of(mlir::Value address, mlir::Value mask);

  /// The type that is read or written: a tile or a scalar.
  mlir::Type type;
  /// A scalar pointer; without a view, a tile of pointers for a tile.
  mlir::Value base;
  /// One scalar for each axis; empty without a view.
  mlir::ValueRange strides, lower, upper;
  /// Tiles of the access's shape; either may be null.
  mlir::Value offsets, mask;

  bool isView() const { return !strides.empty(); }
  llvm::ArrayRef<int64_t> shape() const { return getShape(type); }

  /// The stride along `axis`, if it is a constant; 0 without a view.
  std::optional<int64_t> constantStride(unsigned axis) const;
  /// Whether the bound may turn any element off.
  bool hasLowerBound(unsigned axis) const;
  bool hasUpperBound(unsigned axis) const;
  /// Whether any element may be off, by a bound or by the mask.
  bool isMasked() const;
};

} // namespace ridge
