// What the tuner, `ridge.roofline` and `--roofline` share in handing a call to the cost model.

#pragma once

#include "python/src/Call.h"

#include "autotune/report/analysis/Study.h"
#include "autotune/search/Tuner.h"

#include <map>

namespace ridge::python {

/// The device that a call is tuned and placed for: its own, or the described card for which that
/// stands in.
std::string getModelledDevice(const Call &call);
/// Whether the tuner can try the call on the modelled device.
bool canRunTrials(const Call &call);

/// The call as the tuner takes it.
tuner::Call toTunerCall(const Call &call);

/// Whether the call goes into a CUDA graph, so that nothing may wait for its stream.
bool isCaptured(const Call &call);

/// Reads the call's real arrays but for those that overlap `unsettled`, until it is detached.
std::shared_ptr<autotune::IndexArrays> readIndexArrays(const Call &call,
                                                       std::vector<ByteRange> unsettled = {});

/// For a `ridge.runtime._trials.Trials`, which must outlive it.
tuner::Job makeJob(nb::handle trials, const nb::dict &problem);

/// Tunes for the named device, with trials on `device` unless that is null. The result reads no
/// more of the caller's arrays.
tuner::Tuning runTuner(const tuner::Job &job, Device *device, const std::string &name,
                       const tuner::TuningOptions &options);

/// A report as "json", "text", "html" and "svg".
std::map<std::string, std::string> render(const report::Study &study);

} // namespace ridge::python
