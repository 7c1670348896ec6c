#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace ridge {

/// What one streaming multiprocessor (SM) can hold. A program is one thread block.
struct SmLimits {
  int maxPrograms = 0;
  int maxWarps = 0;
  int registers = 0;
  int maxRegistersPerThread = 0;
  int64_t sharedBytes = 0;
  int64_t maxSharedBytesPerProgram = 0;

  /// The lanes of a warp.
  int warpSize = 32;
  /// Each partition has its own warp scheduler, tensor core and share of the registers.
  int partitions = 4;
  /// A thread's registers, and a program's bytes of shared memory, come in multiples of these.
  int registerGrain = 8, sharedGrain = 128;
  /// The shared memory that the driver keeps for itself in every program.
  int reservedSharedBytes = 1024;
  /// Where the target has tensor memory.
  int tensorMemoryColumns = 512;
};

struct Occupancy {
  /// Programs resident on one SM at a time; 0 if not even one fits.
  int programs = 0;
  /// "programs", "warps", "registers", "shared memory" or "tensor memory".
  llvm::StringRef limit;
};

/// The occupancy of a kernel, with the hardware's allocation granularity.
Occupancy computeOccupancy(const SmLimits &sm, int numWarps, int registersPerThread,
                           int64_t sharedBytes, int tensorMemoryColumns = 0);

/// The most registers that a thread can have if `numWarps` warps are to be resident at once.
int getRegisterLimit(const SmLimits &sm, int numWarps);

} // namespace ridge
