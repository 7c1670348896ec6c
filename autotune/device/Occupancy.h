#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace ridge::autotune {

/// What one streaming multiprocessor can hold.
struct SmLimits {
  int maxPrograms = 0;
  int maxWarps = 0;
  int registers = 0;
  int maxRegistersPerThread = 0;
  int64_t sharedBytes = 0;
  int64_t maxSharedBytesPerProgram = 0;
};

struct Occupancy {
  /// Programs resident on one SM at a time; 0 if not even one fits.
  int programs = 0;
  /// "programs", "warps", "registers" or "shared memory".
  llvm::StringRef limit;
};

/// The occupancy of a kernel, with the hardware's allocation granularity.
Occupancy computeOccupancy(const SmLimits &sm, int numWarps, int registersPerThread,
                           int64_t sharedBytes);

/// The most registers that a thread can have if a program of `numWarps` is to launch.
int getRegisterLimit(const SmLimits &sm, int numWarps);

} // namespace ridge::autotune
