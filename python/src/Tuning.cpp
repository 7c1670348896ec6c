#include "python/src/Call.h"
#include "python/src/NativeWork.h"

#include "autotune/report/HtmlReport.h"
#include "autotune/report/TuningJson.h"
#include "autotune/search/Tuner.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

namespace {

/// The contents of a call's writable arrays at one moment.
class Snapshot {
public:
  explicit Snapshot(const Call &call) : device(*call.device) {
    for (auto [index, argument] : llvm::enumerate(call.arguments)) {
      if (argument.begin == argument.end || llvm::is_contained(call.readOnly, index))
        continue;
      auto &[address, bytes] = saved.emplace_back(argument.begin, argument.end - argument.begin);
      device.read(address, bytes.data(), bytes.size());
    }
  }

  void restore() const {
    for (const auto &[address, bytes] : saved)
      device.write(address, bytes.data(), bytes.size());
  }

private:
  Device &device;
  std::vector<std::pair<uint64_t, std::vector<char>>> saved;
};

} // namespace

static search::Config convertConfig(const nb::dict &values) {
  search::Config config;
  for (auto [name, value] : values)
    config.set(nb::str(name).c_str(), toConstant(value));
  return config;
}

static const Call &getCall(nb::handle trial) { return nb::cast<const Call &>(trial.attr("call")); }

/// Calls one method of a trial, from the tuner's thread, which has given up the GIL.
static std::function<void(size_t)> makeHook(const nb::list &trials, const char *method) {
  return [&trials, method](size_t index) {
    nb::gil_scoped_acquire gil;
    trials[index].attr(method)();
  };
}

/// A search can take long, so it lets Ctrl-C through at each step.
static void checkForInterrupt(const std::string &) {
  nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals())
    nb::raise_python_error();
}

/// Takes a list of `ridge.runtime._search.Trial`.
static search::Tuning tune(const nb::list &trials, const nb::dict &problem,
                           std::optional<size_t> budget, std::optional<double> seconds,
                           bool exhaustive, bool useCache, bool hasReference, bool comparesValues) {
  const Call &first = getCall(trials[0]);
  search::Job job{.kernel = first.function.parsed,
                  .problem = convertConfig(problem),
                  .hooks = {makeHook(trials, "before"), makeHook(trials, "after")},
                  .stream = first.stream};
  if (hasReference)
    job.hooks.reference = makeHook(trials, "reference");
  if (!comparesValues)
    job.tolerance.absolute = HUGE_VAL;
  for (nb::handle trial : trials) {
    const Call &call = getCall(trial);
    if (call.function.parsed != job.kernel || call.device != first.device)
      throw nb::value_error("all configurations must pass arguments of one form, on one device");
    job.candidates.push_back({convertConfig(nb::cast<nb::dict>(trial.attr("knobs"))),
                              {call.signature,
                               {call.arguments.begin(), call.arguments.end()},
                               call.grid,
                               call.options}});
  }
  NativeWork work;
  return search::tune(job, *first.device,
                      {.budget = budget,
                       .seconds = seconds,
                       .exhaustive = exhaustive,
                       .useCache = useCache,
                       .progress = checkForInterrupt});
}

void bindTuning(nb::module_ &module) {
  nb::class_<Snapshot>(module, "Snapshot")
      .def(nb::init<const Call &>())
      .def("restore", &Snapshot::restore);

  using search::Tuning;
  nb::class_<Tuning>(module, "Tuning")
      .def_ro("warnings", &Tuning::warnings)
      .def_prop_ro("json", [](const Tuning &tuning) { return report::toJson(tuning); })
      .def(
          "write_html",
          [](const Tuning &tuning) {
            return report::writeHtml(tuning, search::describe(tuning.device));
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("failure", &Tuning::describeFailure)
      .def_ro("best", &Tuning::best)
      .def_prop_ro("mismatch",
                   [](const Tuning &tuning) -> std::optional<std::string> {
                     for (const search::Outcome &outcome : tuning.outcomes)
                       if (outcome.differsFromInterpreter)
                         return outcome.config.str() + " " + outcome.reason;
                     return std::nullopt;
                   })
      .def_prop_ro("order", [](const Tuning &tuning) {
        std::vector<size_t> candidates;
        for (const search::Outcome &outcome : tuning.outcomes)
          candidates.push_back(outcome.candidate);
        return candidates;
      });
  module.def("tune", tune, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg());
}

} // namespace ridge::python
