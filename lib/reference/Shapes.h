// Moving elements about, all in terms of strided indexing.

#pragma once

#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

using Sizes = llvm::ArrayRef<int64_t>;

/// `start + sum(strides[a] * i[a])` for every index `i` of `shape`, in row-major order.
Lanes getStridedOffsets(Sizes shape, Sizes strides, uint64_t start = 0);

/// Every element's index along one axis.
Lanes getCoordinates(Sizes shape, size_t axis);

/// `source[offset]` for each of `offsets`.
Lanes take(const Lanes &source, const Lanes &offsets);

/// A shape as three axes: all that come before one axis, that axis, and all that follow it.
struct AxisSplit {
  AxisSplit(Sizes shape, size_t axis);

  /// The offsets of the elements whose index on the axis is `first + step * j`, for `j < count`.
  Lanes slice(int64_t first, int64_t count = 1, int64_t step = 1) const;

  int64_t outer, length, inner;
};

Lanes broadcast(BroadcastOp op, const Lanes &source);
Lanes permute(PermuteOp op, const Lanes &source);
Lanes join(const Lanes &first, const Lanes &second);
Lanes gather(GatherOp op, const Lanes &source, const Lanes &indices);

} // namespace ridge::reference
