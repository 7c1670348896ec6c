// Launches that tell the user more than their result: warnings, and the values at watched lines.

#pragma once

#include "python/src/Call.h"

namespace ridge::python {

/// If the kernel has a line that `ridge.watch` is watching, runs the call on the reference
/// interpreter and returns true.
bool launchIfWatched(const Call &call);

/// Launches on a device that checks accesses, and passes its warnings on to Python.
void launchInspected(Executable &executable, const Call &call);

} // namespace ridge::python
