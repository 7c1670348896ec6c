#pragma once

#include "lib/core/ElementType.h"
#include "lib/core/Target.h"

#include <string>
#include <vector>

namespace ridge {

/// A parameter that is passed at launch.
struct KernelParameter {
  std::string name;
  /// The scalar's type, or the type pointed to.
  ElementType type = ElementType::I32;
  bool isPointer = false;
  /// Whether the kernel may store through this pointer.
  bool isWritten = false;
};

/// Up to `size` programs that are neighbours along `axis` of the grid may run as a cluster.
struct ClusterShape {
  int size = 1, axis = 0;

  /// The size that a launch takes: the largest that divides its programs along the axis.
  int fitTo(int64_t programs) const {
    int fitting = size;
    while (programs % fitting)
      --fitting;
    return fitting;
  }
};

/// Everything that a device needs to run a kernel. It holds no pointers, so it can be stored.
struct CompiledKernel {
  std::string entry;
  Target target;
  std::vector<KernelParameter> parameters;
  /// PTX text for CUDA, an object file for the CPU, MLIR text for the reference interpreter.
  std::string code;
  int numWarps = 0;
  /// Memory that one running program needs: dynamic shared memory, or the CPU's per-thread arena.
  int64_t scratchBytes = 0;
  /// One formatted diagnostic for each fast path that was declined.
  std::vector<std::string> remarks;
  /// What ptxas made of `code`. Where it is empty, the driver compiles the PTX.
  std::string cubin;
  /// Whether a launch must fail unless the device can run all its programs at once.
  bool isCooperative = false;
  /// What one running program holds of its SM's tensor memory.
  int tensorMemoryColumns = 0;
  ClusterShape cluster;
};

} // namespace ridge
