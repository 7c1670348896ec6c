#pragma once

#include "lib/gpu/nvidia/NvidiaLowering.h"

namespace ridge::gpu {

/// An operand in panels, as layout::getPanelLayout has them, and the matrix descriptors through
/// which `wgmma` or `tcgen05.mma` reads it.
class Panels {
public:
  /// `groups` maps a thread's number to the index at which its warp group's part starts.
  Panels(NvidiaLowering &b, mlir::Value memDesc, unsigned depthAxis, const BitMatrix &groups);

  /// The descriptor of the matrix whose first element has this index.
  mlir::Value getDescriptor(Bits index);

  /// Whether the depth is the slow axis in memory.
  bool isTransposed;

private:
  uint64_t getBytes(Bits index) const { return sharedLayout.apply(index) * elementBytes; }

  NvidiaLowering &b;
  BitMatrix sharedLayout;
  unsigned elementBytes;
  mlir::Value start;
};

} // namespace ridge::gpu
