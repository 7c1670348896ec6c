#include "lib/runtime/Interrupt.h"

#include <utility>

namespace ridge {

static constinit thread_local const StopFlag *current = nullptr;

StopScope::StopScope(const StopFlag *flag) : outer(std::exchange(current, flag)) {}

StopScope::~StopScope() { current = outer; }

const StopFlag &getStopFlag() {
  static constinit const StopFlag kNeverSet = false;
  return current ? *current : kNeverSet;
}

} // namespace ridge
