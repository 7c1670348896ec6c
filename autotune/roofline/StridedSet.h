#pragma once

#include "autotune/roofline/Count.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ridge::autotune {

/// A set of bytes: a contiguous run, repeated along each axis. Repeats may overlap.
struct StridedSet {
  struct Axis {
    int64_t stride = 0;
    int64_t count = 1;
  };

  int64_t start = 0;
  int64_t run = 0;
  /// By rising stride. Each has at least two repeats, and a stride longer than the run.
  llvm::SmallVector<Axis, 3> axes;

  /// Takes axes of any stride in any order, and merges those that continue one another. Nothing if
  /// the set reaches beyond any address.
  static std::optional<StridedSet> of(int64_t start, int64_t run, llvm::SmallVector<Axis> axes);

  /// One past the last byte.
  int64_t end() const;
};

/// How many bytes lie in at least one of `sets`. It is exact unless their strides are so unrelated
/// that finding out would take long.
Count measureUnion(std::vector<StridedSet> sets);

} // namespace ridge::autotune
