#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/analysis/AxisAnalysis.h"
#include "lib/core/Target.h"

namespace ridge::gpu {

/// What a load, a store or an atomic on a tile asks of its layout: that each thread holds as long a
/// vector as one instruction can move, and its neighbour the next one.
class Coalescing {
public:
  Coalescing(mlir::Operation *op, const AxisAnalysis &analysis, const CompileOptions &options);

  /// The layout that serves this access best.
  const Layout &preferred() const { return *best; }
  /// `other` if it serves well enough to spare a conversion; else a good one to convert it to.
  Layout adapt(const Layout &other) const;
  /// The vectors that it can use in `layout`.
  VectorAttr getVector(const Layout &layout) const;

  /// Says why, if adjacent elements have to move one by one.
  void remarkIfNarrow(const AxisAnalysis &analysis) const;

private:
  void chooseAxis(const AxisAnalysis &analysis, const CompileOptions &options);
  Layout choosePreferred(const CompileOptions &options);
  bool accepts(const Layout &layout) const;
  /// The elements that a warp's instruction takes from one place in memory.
  int64_t getWarpRun(const Layout &layout) const;

  mlir::Operation *op;
  Access access;
  /// The axis along which elements are adjacent in memory, and the runs on it.
  unsigned axis = 0;
  AccessRuns runs;
  /// The longest vector that the addresses and the mask allow.
  int64_t length = 1;
  std::optional<Layout> best;
};

} // namespace ridge::gpu
