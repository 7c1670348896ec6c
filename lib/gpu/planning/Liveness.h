#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace ridge::gpu {

/// Numbers the ops of a kernel in the order of its text, so that a lifetime is an interval.
class Timeline {
public:
  struct Interval {
    int first, last;

    bool overlaps(Interval other) const { return first <= other.last && other.first <= last; }
  };

  explicit Timeline(mlir::Operation *kernel) { number(kernel); }

  int size() const { return count; }
  /// From the start of `op` to the end of its regions.
  Interval of(mlir::Operation *op) const { return spans.lookup(op); }
  /// From the definition of `value` to its last use, or to the end of a loop that uses it. A use by
  /// an op for which `isAlias` holds lasts as long as that op's result.
  Interval of(mlir::Value value, llvm::function_ref<bool(mlir::Operation *)> isAlias) const;

private:
  void number(mlir::Operation *op);

  llvm::DenseMap<mlir::Operation *, Interval> spans;
  int count = 0;
};

/// The 32-bit registers that one thread of a planned kernel is likely to need: anywhere, or
/// while it runs the op `within`.
int estimateRegisters(mlir::Operation *kernel, mlir::Operation *within = nullptr);

} // namespace ridge::gpu
