#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>

namespace ridge {

/// The threads that `parallelFor` uses, the caller included: `RIDGE_NUM_THREADS`, or as many as
/// the affinity mask and the container's quota allow. Throws `Error` if the variable is malformed.
unsigned numThreads();

enum class RunLength : uint8_t {
  /// Runs shrink towards the end, which balances uneven work.
  Short,
  /// They shrink less, and begin at multiples of a power of two.
  Long,
  /// They are as long as they can be, up to a limit, if each thread is to get as many.
  Even,
};

/// How `parallelFor` deals out its indices.
struct Sharing {
  RunLength runs = RunLength::Short;
  /// Runs may begin in any order. Each thread starts on the same part of the indices in every call,
  /// and so on the data that its caches hold.
  bool isUnordered = false;
  /// Not 0 if the calls may hinder each other, and then the same for all such work of one kind. The
  /// first runs are timed alone. If all threads together are slower than that, some are dismissed,
  /// for as long as that helps.
  uintptr_t contender = 0;
};

/// Calls `body(begin, end, thread)` on runs that together cover [0, count) once, and returns when
/// all have ended. No two calls with the same `thread` overlap, and `thread < numThreads()`; the
/// caller is thread 0. If a call throws, runs not yet begun are skipped and the first exception is
/// rethrown.
///
/// Runs begin in ascending order, unless `sharing` allows any. While the
/// pool serves one call, any other, nested or from another thread, runs on its caller alone. The
/// child of a `fork` starts a pool of its own.
void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int64_t, unsigned)> body,
                 const Sharing &sharing = {});

/// The length of the run in the middle of such a call with so many threads.
int64_t getTypicalRun(int64_t count, RunLength runs, int threads);

/// Calls `body(index)` for each index below `count`, which is at most `numThreads()`. The calls may
/// wait for each other: if the pool is busy, they get threads of their own. Throws `Error` if the
/// system has none to give.
void runTogether(unsigned count, llvm::function_ref<void(unsigned)> body);

} // namespace ridge
