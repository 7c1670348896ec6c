#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>

namespace ridge {

/// The threads that `parallelFor` uses, the caller included: `RIDGE_NUM_THREADS`, or as many as
/// the affinity mask and the container's quota allow.
unsigned numThreads();

/// Calls `body(begin, end, thread)` on runs that together cover [0, count) once, and returns when
/// all have ended. No two calls with the same `thread` overlap, and `thread < numThreads()`. If a
/// call throws, runs not yet begun are skipped and the first exception is rethrown.
void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int64_t, unsigned)> body);

} // namespace ridge
