#include "python/src/Array.h"
#include "python/src/NativeWork.h"
#include "python/src/Placement.h"

#include "autotune/report/analysis/TuningChart.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace ridge::python {

using Forms = std::map<std::string, std::string>;

/// Places the job's best candidate, which is on the device of `call`.
static Forms place(const tuner::Job &job, const Call &call,
                   const std::optional<std::string> &deviceName, bool measure) {
  if (measure && hasMeta(call.arguments))
    throw nb::value_error("a call on meta tensors cannot be measured");
  std::string name = measure ? call.device->name() : deviceName.value_or(getModelledDevice(call));
  bool hasChoice = job.candidates.size() > 1;
  auto caches = measure ? std::nullopt : std::optional(autotune::CacheState::Cold);
  tuner::Tuning tuning =
      runTuner(job, measure ? call.device : nullptr, name,
               {.caches = caches, .assemblesShortlist = hasChoice, .useStore = false});
  NativeWork work;
  autotune::DeviceDescription device = tuner::describe(name);
  return render({{tuning.kernel, device, {report::describeWinner(tuning, device)}}});
}

static Forms placeCall(const Call &call, const std::optional<std::string> &deviceName,
                       bool measure) {
  tuner::Job job{.kernel = call.function.parsed,
                 .candidates = {{{}, toTunerCall(call)}},
                 .indexArrays = readIndexArrays(call),
                 .stream = call.stream};
  return place(job, call, deviceName, measure);
}

static Forms placeTrials(nb::handle trials, const nb::dict &problem,
                         const std::optional<std::string> &deviceName, bool measure) {
  return place(makeJob(trials, problem), nb::cast<const Call &>(trials.attr("calls")[0]),
               deviceName, measure);
}

void bindRoofline(nb::module_ &module) {
  module.def("place_call", placeCall, nb::arg(), nb::arg().none(), nb::arg());
  module.def("place_trials", placeTrials, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

} // namespace ridge::python
