// Lets a host program, such as Python on Ctrl-C, stop work that is under way.

#pragma once

#include <atomic>
#include <exception>

namespace ridge {

/// It is no `Error`, so that nothing takes it for the failure of one candidate and goes on.
class Interrupted : public std::exception {
public:
  const char *what() const noexcept override { return "interrupted"; }
};

/// Any thread or signal handler may set one.
using StopFlag = std::atomic<bool>;

/// While it lives, setting `flag` makes what this thread runs throw `Interrupted` soon: kernels on
/// the CPU and in the interpreter, tunings, and the runs of a `parallelFor`. A kernel that is
/// stopped has written only a part of its output.
class StopScope {
public:
  /// With a null flag nothing stops.
  explicit StopScope(const StopFlag *flag);
  StopScope(const StopScope &) = delete;
  ~StopScope();

private:
  const StopFlag *outer;
};

/// The flag of this thread's innermost scope, or one that is never set.
const StopFlag &getStopFlag();

/// Not for code that MLIR or LLVM calls.
inline void throwIfStopped(const StopFlag &flag = getStopFlag()) {
  if (flag.load(std::memory_order_relaxed))
    throw Interrupted();
}

} // namespace ridge
