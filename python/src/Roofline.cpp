#include "python/src/Call.h"
#include "python/src/Coverage.h"
#include "python/src/NativeWork.h"

#include "autotune/report/analysis/TuningChart.h"
#include "autotune/report/rendering/HtmlReport.h"
#include "autotune/report/rendering/Plot.h"
#include "autotune/report/rendering/StudyJson.h"
#include "autotune/report/rendering/StudyText.h"
#include "autotune/roofline/IndexArrays.h"
#include "autotune/search/Tuner.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace ridge::python {

/// The report in each of its forms. With no `deviceName`, the ceilings are those of the call's own.
static std::map<std::string, std::string>
placeCall(const Call &call, const std::optional<std::string> &deviceName, bool measure) {
  tuner::Job job{.kernel = call.function.parsed, .stream = call.stream};
  job.candidates.push_back(
      {{},
       {call.signature, {call.arguments.begin(), call.arguments.end()}, call.grid, call.options}});
  if (Device *readable = getReadableDevice(call))
    job.indexArrays = autotune::IndexArrays::on(*readable);

  NativeWork work;
  autotune::DeviceDescription device = tuner::describe(deviceName.value_or(call.device->name()));
  auto caches = measure ? std::nullopt : std::optional(autotune::CacheState::Cold);
  tuner::Tuning tuning = tuner::tune(job, measure ? call.device : nullptr, device,
                                     {.caches = caches, .useStore = false});
  report::Study study{{tuning.kernel, device, {report::describeWinner(tuning, device)}}};
  return {{"json", report::toJson(study)},
          {"text", report::formatStudy(study)},
          {"html", report::writeHtml(study)},
          {"svg", report::plotAsSvg(study)}};
}

void bindRoofline(nb::module_ &module) {
  module.def("place_call", placeCall, nb::arg(), nb::arg().none(), nb::arg());
}

} // namespace ridge::python
