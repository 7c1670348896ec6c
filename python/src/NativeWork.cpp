// Python's own handler only notes a signal for the interpreter to act on later. The handler here
// runs ahead of it, and sets a flag that native code can see.

#include "python/src/NativeWork.h"

#include <csignal>
#include <ctime>

namespace ridge::python {

static StopFlag wasInterrupted = false;
static std::atomic<void (*)(int)> pythonsHandler = nullptr;

static void handleInterrupt(int signal) {
  pythonsHandler.load()(signal);
  wasInterrupted = true;
}

/// Each call of `signal.signal` takes the handler out again, and a notebook makes one for each
/// cell.
static void installHandler() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == handleInterrupt || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || (action.sa_flags & SA_SIGINFO))
    return;
  nb::module_ signal = nb::module_::import_("signal");
  if (!signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler")))
    return;
  // Another library's handler, put on top of this one, may call it in turn.
  void (*known)(int) = nullptr;
  if (!pythonsHandler.compare_exchange_strong(known, action.sa_handler) &&
      known != action.sa_handler)
    return;
  action.sa_handler = handleInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

static bool isMainThread() {
  nb::object main = nb::module_::import_("threading").attr("main_thread")();
  return nb::cast<unsigned long>(main.attr("ident")) == PyThread_get_thread_ident();
}

/// Null on a thread that Ctrl-C is not meant for.
static const StopFlag *prepareStopFlag() {
  thread_local timespec lastLook = {};
  thread_local bool isMain = false;
  // Looking costs as much as a launch, so launches within one tick of the clock share a look.
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_nsec != lastLook.tv_nsec || now.tv_sec != lastLook.tv_sec) {
    lastLook = now;
    isMain = isMainThread();
    if (isMain)
      installHandler();
  }
  if (!isMain)
    return nullptr;
  if (wasInterrupted) {
    wasInterrupted = false;
    pollSignals();
  }
  return &wasInterrupted;
}

void pollSignals() {
  nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0)
    nb::raise_python_error();
}

NativeWork::NativeWork() : scope(prepareStopFlag()) {}

} // namespace ridge::python
