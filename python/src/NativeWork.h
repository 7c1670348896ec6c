#pragma once

#include "python/src/Bindings.h"

#include "lib/runtime/Interrupt.h"

namespace ridge::python {

/// Gives up the GIL for as long as it lives. On the main thread it also lets Ctrl-C stop the work,
/// unless the program has a handler of its own, which might want the work to finish.
class NativeWork {
public:
  NativeWork();

private:
  StopScope scope;
  nb::gil_scoped_release released;
};

/// Lets Ctrl-C, or any signal whose handler raises, end work that has given up the GIL.
void pollSignals();

} // namespace ridge::python
