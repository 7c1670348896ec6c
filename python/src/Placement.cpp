#include "python/src/Placement.h"

#include "python/src/Array.h"
#include "python/src/Devices.h"
#include "python/src/NativeWork.h"
#include "python/src/Objects.h"

#include "autotune/report/rendering/HtmlReport.h"
#include "autotune/report/rendering/Plot.h"
#include "autotune/report/rendering/StudyJson.h"
#include "autotune/report/rendering/StudyText.h"
#include "autotune/roofline/IndexArrays.h"
#include "lib/compiler/Devices.h"

#include "llvm/ADT/ScopeExit.h"

namespace ridge::python {

std::string getModelledDevice(const Call &call) {
  bool standsIn = call.device == &getHostDevice() && findDescribedCard();
  return standsIn ? getDefaultDeviceName() : call.device->name();
}

bool canRunTrials(const Call &call) {
  return getModelledDevice(call) == call.device->name() && !hasMeta(call.arguments);
}

tuner::Call toTunerCall(const Call &call) {
  return {call.signature, {call.arguments.begin(), call.arguments.end()}, call.grid, call.options};
}

bool isCaptured(const Call &call) {
  // Only torch gives a launch a stream that can be captured.
  nb::object torch = call.stream ? getImportedModule("torch") : nb::object();
  return torch && torch.attr("cuda").attr("is_current_stream_capturing")().is(Py_True);
}

std::shared_ptr<autotune::IndexArrays> readIndexArrays(const Call &call,
                                                       std::vector<ByteRange> unsettled) {
  unsettled.push_back(isCaptured(call) ? ByteRange{0, UINT64_MAX} : kMetaAddresses);
  return autotune::IndexArrays::on(*call.device, std::move(unsettled));
}

tuner::Tuning runTuner(const tuner::Job &job, Device *device, const std::string &name,
                       const tuner::TuningOptions &options) {
  llvm::scope_exit detach([&] { job.indexArrays->detach(); });
  NativeWork work;
  tuner::Tuning tuning = tuner::tune(job, device, tuner::describe(name, options), options);
  tuning.device = name;
  return tuning;
}

std::map<std::string, std::string> render(const report::Study &study) {
  return {{"json", report::toJson(study)},
          {"text", report::formatStudy(study)},
          {"html", report::writeHtml(study)},
          {"svg", report::plotAsSvg(study)}};
}

} // namespace ridge::python
