#pragma once

#include "lib/runtime/Interrupt.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <mutex>
#include <thread>

namespace ridge::tuner {

/// A trial was stopped, or was not started since it would never end. It is no `Error`, so that
/// nothing takes it for a fault.
struct Overrun : std::exception {
  explicit Overrun(double seconds) : seconds(seconds) {}
  const char *what() const noexcept override { return "a trial did not end"; }

  /// The limit that it ran into; infinite if its programs wait for each other for ever.
  double seconds;
};

/// Stops work that takes too long. It serves the thread that made it, whose own stop flag it obeys.
class Watchdog {
public:
  Watchdog() : thread(std::bind_front(&Watchdog::watch, this)) {}

  /// Returns false if it stopped `work`, which it can wherever a `StopScope` can.
  bool run(double seconds, llvm::function_ref<void()> work);

private:
  void watch(const std::stop_token &dismissal);

  const StopFlag &outerFlag = getStopFlag();
  StopFlag flag = false;
  std::mutex mutex;
  double secondsLeft = 0;
  std::jthread thread;
};

} // namespace ridge::tuner
