// The launches of a whole program, for `python -m ridge --roofline`.

#pragma once

#include "python/src/Call.h"

namespace ridge::python {

/// What has been seen of one kernel's launches.
class KernelRecord;

bool isRecording();

/// Notes a launch and runs it, unless it has meta tensors. `record` belongs to the kernel, and is
/// null at first.
void recordLaunch(std::shared_ptr<KernelRecord> &record, const Call &call, Executable &executable);

} // namespace ridge::python
