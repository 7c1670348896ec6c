#pragma once

#include "lib/analysis/Access.h"
#include "lib/gpu/lowering/KernelLowering.h"

namespace ridge::gpu {

/// The addresses and predicates of an access to global memory, as one thread has them. Elements are
/// named by their register's share of the index.
///
/// A bound is compared as `register's share < upper - thread's share`, so each vector takes one
/// comparison with a constant, and a view takes no register for each element.
class GlobalTile {
public:
  /// `condition`, if there is one, applies to all elements.
  GlobalTile(KernelLowering &b, mlir::Value address, mlir::Value mask, VectorAttr vector,
             mlir::Value condition = {});

  const Layout &getLayout() const { return layout; }
  unsigned getElementBytes() const { return ridge::getElementBytes(access.type); }
  /// The index bits within a vector.
  const BitMatrix &getVectorBits() const { return vectorBits; }

  mlir::Value getAddress(Bits index);
  /// Whether the `length` elements from `index` on, along the vector's axis, are all on. Null if
  /// they always are.
  mlir::Value isOn(Bits index, unsigned length);

  /// Whether a bound cuts through one of this thread's vectors. Null if none ever does.
  mlir::Value holdsEdge();
  /// How many elements, from `index` on, lie below the upper bound of the vector's axis.
  mlir::Value countBelowBound(Bits index);

private:
  struct Axis {
    Bits bits;
    /// The bounds, less the thread's share of the coordinate. Null where they turn nothing off.
    mlir::Value lower, upper;
  };

  void foldSharedConditions();
  /// `address + elements * factor`.
  mlir::Value advanceBy(mlir::Value address, mlir::Value elements, int64_t factor);
  mlir::Value isWithin(const Axis &axis, Bits index, unsigned length);

  KernelLowering &b;
  Access access;
  Layout layout;
  VectorAttr vector;
  BitMatrix vectorBits;
  mlir::Value condition;
  llvm::SmallVector<Axis, 3> axes;
  /// In elements, from the view's base to the thread's first.
  mlir::Value threadOffset;
};

} // namespace ridge::gpu
