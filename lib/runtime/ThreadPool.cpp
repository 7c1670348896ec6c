// Adds exceptions and interruption to the pool that ahead-of-time launchers use too. The workers
// are never stopped, so that they cannot hold up the exit of the process.

#include "lib/runtime/ThreadPool.h"

#include "lib/core/Error.h"
#include "lib/runtime/Interrupt.h"

#include "llvm/Support/FormatVariadic.h"

// NOLINTBEGIN(bugprone-suspicious-include)
#include "lib/runtime/thread_count.c"
#include "lib/runtime/thread_pool.c"
// NOLINTEND(bugprone-suspicious-include)

namespace ridge {

unsigned numThreads() {
  static const unsigned count = [] {
    int wanted = ridge_count_threads();
    if (wanted == 0)
      throw Error(llvm::formatv("RIDGE_NUM_THREADS is '{0}'; it must be a number from 1 to {1}",
                                std::getenv("RIDGE_NUM_THREADS"), int(RIDGE_MAX_THREADS)));
    ridge_open_pool(wanted);
    return wanted;
  }();
  return count;
}

namespace {

/// A job that runs `body` under its caller's stop flag, and keeps the first exception.
struct PoolJob {
  static int run(void *context, int64_t begin, int64_t end, int thread) {
    auto &self = *static_cast<PoolJob *>(context);
    StopScope scope(&self.stopFlag);
    try {
      throwIfStopped(self.stopFlag);
      self.body(begin, end, thread);
      return 0;
    } catch (...) {
      if (!self.hasFailed.exchange(true))
        self.failure = std::current_exception();
      return 1;
    }
  }

  int64_t count;
  llvm::function_ref<void(int64_t, int64_t, unsigned)> body;
  const StopFlag &stopFlag = getStopFlag();
  ridge_job job = {.run = run, .context = this, .count = count};
  std::atomic<bool> hasFailed = false;
  std::exception_ptr failure;
};

} // namespace

void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int64_t, unsigned)> body,
                 const Sharing &sharing) {
  if (count <= 0)
    return;
  throwIfStopped();
  PoolJob work{count, body};
  work.job.wanted_runs = static_cast<int>(sharing.runs);
  work.job.is_unordered = sharing.isUnordered;
  work.job.contender = sharing.contender;
  if (numThreads() == 1 || count == 1 || !ridge_run_in_pool(&work.job, 1))
    return body(0, count, 0);
  if (work.failure)
    std::rethrow_exception(work.failure);
}

int64_t getTypicalRun(int64_t count, RunLength runs, int threads) {
  ridge_job job = {.count = count, .wanted_runs = static_cast<int>(runs)};
  return threads == 1 ? count : ridge_get_run_length(&job, count / 2, threads, threads);
}

void runTogether(unsigned count, llvm::function_ref<void(unsigned)> body) {
  // With no more indices than threads, each run has one.
  auto runOne = [&](int64_t index, int64_t, unsigned) { body(index); };
  PoolJob work{count, runOne};
  if (count > numThreads() || !ridge_run_together(&work.job))
    throw Error(llvm::formatv("cannot start a thread for each of {0} programs", count));
  if (work.failure)
    std::rethrow_exception(work.failure);
}

} // namespace ridge
