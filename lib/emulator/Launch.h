// Runs PTX on the host, with checks that find what would go wrong on a GPU. See docs/emulator.md.

#pragma once

#include "lib/emulator/Module.h"
#include "lib/runtime/CheckedArray.h"

namespace ridge::emulator {

struct LaunchArgument {
  /// Exactly as many bytes as the parameter has.
  llvm::SmallVector<std::byte, 8> value;
  /// For a pointer, what may be reached through it.
  std::optional<Span> span;

  static LaunchArgument ofBytes(const void *data, size_t bytes);
  /// A pointer to the span's anchor.
  static LaunchArgument ofPointer(Span span);
};

struct LaunchConfig {
  Dim3 grid = {1, 1, 1};
  Dim3 block = {1, 1, 1};
  uint64_t dynamicSharedBytes = 0;
  std::vector<LaunchArgument> arguments;
  /// More memory that the kernel may reach, through pointers that it loads or tensor maps.
  std::vector<Span> otherSpans;
  /// Whether to look for races, uninitialised reads, early uses and missing fences. Bounds,
  /// alignment and deadlock are always checked.
  bool checksOrdering = true;
  /// Whether an address that comes from no pointer argument may reach all of the process's memory.
  bool reachesHostMemory = false;
  /// Whether a block is one sequential program, so that its releases and acquires must hold for all
  /// its threads, and these must agree on what they branch on.
  bool checksProgramOrder = false;
  /// The arrays among the spans. With `checksOrdering` and any of these, races between blocks in
  /// global memory are looked for too.
  std::vector<CheckedArray> arrays;
  const Inspection *inspection = nullptr;
  /// The blocks of a cluster along each axis; with none, as the kernel requires.
  std::optional<Dim3> cluster;
};

/// The most shared memory that a block can have on GPUs of a compute capability.
uint64_t maxSharedBytes(int computeCapability);

/// Runs a kernel to its end, its blocks in parallel. Throws `KernelFault` for what the checks find,
/// `OutOfResources` for a launch that the PTX's target could not make, and `Error` for arguments
/// that do not fit the kernel. Arguments for which the PTX has recipes may be left out.
Profile launch(const Module &module, llvm::StringRef entry, const LaunchConfig &given);

/// From now on every launch calls `poll` on the launching thread, many times a second. If it
/// throws, the launch stops and passes the exception on. Null removes it.
void setInterruptPoll(void (*poll)());

} // namespace ridge::emulator
