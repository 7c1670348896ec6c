#include "lib/runtime/ThreadPool.h"

namespace ridge {

unsigned numThreads() { return 1; }

void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int64_t, unsigned)> body) {
  if (count > 0)
    body(0, count, 0);
}

} // namespace ridge
