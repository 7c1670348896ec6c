#pragma once

#include "lib/gpu/nvidia/NvidiaLowering.h"

namespace ridge::gpu {

/// The descriptor through which `tcgen05.cp` reads scales: adjacent rows of 16 bytes, unswizzled.
mlir::Value describeScaleCopy(NvidiaLowering &b, mlir::Value memDesc);

mlir::Value advanceDescriptor(NvidiaLowering &b, mlir::Value descriptor, int64_t bytes);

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
