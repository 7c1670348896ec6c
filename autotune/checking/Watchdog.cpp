#include "autotune/checking/Watchdog.h"

#include <condition_variable>

namespace ridge::tuner {

/// Counting ticks, not reading a clock, leaves out the time for which the process is suspended.
static constexpr std::chrono::duration<double> kTick{0.02};

void Watchdog::watch(const std::stop_token &dismissal) {
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  while (!sleep.wait_for(lock, dismissal, kTick, [&] { return dismissal.stop_requested(); })) {
    if (secondsLeft <= 0 || outerFlag)
      flag = true;
    secondsLeft -= kTick.count();
  }
}

bool Watchdog::run(double seconds, llvm::function_ref<void()> work) {
  throwIfStopped(outerFlag);
  {
    std::lock_guard lock(mutex);
    secondsLeft = seconds;
    flag = false;
  }
  try {
    StopScope scope(&flag);
    work();
    return true;
  } catch (const Interrupted &) {
    throwIfStopped(outerFlag);
    return false;
  }
}

} // namespace ridge::tuner
