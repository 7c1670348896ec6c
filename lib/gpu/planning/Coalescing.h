#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/analysis/AxisAnalysis.h"
#include "lib/gpu/Features.h"

namespace ridge::gpu {

/// Memory coalescing: what a load, a store or an atomic on a tile asks of its layout. Each thread
/// should hold as long a vector as one instruction can move, and the next lane the next vector.
class Coalescing {
public:
  Coalescing(mlir::Operation *op, const AxisAnalysis &analysis, const CompileOptions &options);

  /// The layout that serves this access best.
  const LinearLayout &preferred() const { return *best; }
  /// The layout with the longest vectors, even if it leaves some threads without any.
  LinearLayout getWidestLayout() const;
  /// `other` if the access is as efficient in it as in the preferred layout, which spares a layout
  /// conversion; else a good layout to convert to.
  LinearLayout adapt(const LinearLayout &other) const;
  /// The vectors that it can use in `layout`.
  VectorAttr getVector(const LinearLayout &layout) const;

  /// Says why, if adjacent elements have to move one by one.
  void remarkIfNarrow(const AxisAnalysis &analysis) const;

private:
  void chooseAxis(const AxisAnalysis &analysis, const CompileOptions &options);
  LinearLayout choosePreferred(const CompileOptions &options);
  bool accepts(const LinearLayout &layout) const;
  /// How many adjacent elements one instruction of a warp accesses, up to a sector's worth.
  int64_t getWarpRun(const LinearLayout &layout) const;

  mlir::Operation *op;
  Access access;
  const GpuArchitecture *architecture;
  /// The axis along which elements are adjacent in memory, and the runs on it.
  unsigned axis = 0;
  AccessRuns runs;
  /// The longest vector that the addresses and the mask allow.
  int64_t length = 1;
  std::optional<LinearLayout> best;
};

} // namespace ridge::gpu
