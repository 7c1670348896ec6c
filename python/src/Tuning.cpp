#include "python/src/Array.h"
#include "python/src/Call.h"
#include "python/src/NativeWork.h"
#include "python/src/Placement.h"
#include "python/src/PrivateMemory.h"

#include "autotune/checking/Footprint.h"
#include "autotune/report/rendering/HtmlReport.h"
#include "autotune/report/rendering/TuningJson.h"
#include "autotune/search/Tuner.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

static tuner::Config convertConfig(const nb::dict &values) {
  tuner::Config config;
  for (auto [name, value] : values)
    config.set(nb::str(name).c_str(), toConstant(value));
  return config;
}

/// Calls one method of a trial, from the tuner's thread, which has given up the GIL.
static tuner::Hooks::Hook makeHook(nb::handle trials, const char *method) {
  return [trials, method](size_t index, const tuner::PrivateMemory &memory) {
    nb::gil_scoped_acquire gil;
    try {
      trials[index].attr(method)(nb::cast(memory, nb::rv_policy::reference));
    } catch (const nb::python_error &error) {
      if (error.matches(nb::module_::import_("ridge._core").attr("Uncontained")))
        throw tuner::Uncontained(nb::str(error.value()).c_str());
      throw;
    }
  };
}

/// The median in seconds, by a function with the interface of `triton.testing.do_bench`.
static double callTimer(nb::handle doBench, const std::function<void()> &launch) {
  nb::gil_scoped_acquire gil;
  /// The timer may keep the function that it is given for longer than `launch` lives.
  struct Loan {
    const std::function<void()> *launch;
    std::exception_ptr failure;
  };
  auto loan = std::make_shared<Loan>(&launch);
  nb::object run = nb::cpp_function([loan] {
    if (!loan->launch)
      throw nb::value_error("a trial can be launched only while it is being timed");
    nb::gil_scoped_release released;
    try {
      (*loan->launch)();
    } catch (...) {
      loan->failure = std::current_exception();
      throw;
    }
  });

  nb::object result;
  try {
    result = doBench(run, nb::arg("quantiles") = nb::make_tuple(0.5, 0.2, 0.8));
  } catch (const nb::python_error &) {
    // The tuner wants a launch's failure as it was thrown, not as Python saw it.
    loan->failure = loan->failure ? loan->failure : std::current_exception();
  }
  loan->launch = nullptr;
  if (loan->failure)
    std::rethrow_exception(std::exchange(loan->failure, nullptr));
  if (nb::isinstance<nb::list>(result) || nb::isinstance<nb::tuple>(result))
    result = nb::object(result[0]);
  return static_cast<double>(nb::float_(result)) / 1e3;
}

/// The address and bytes of a run, and the count and stride of its repeats along each axis.
using Layout = std::tuple<uint64_t, int64_t, std::vector<std::pair<int64_t, int64_t>>>;

static std::vector<ByteRange> listRuns(const Layout &layout) {
  const auto &[address, bytes, repeats] = layout;
  llvm::SmallVector<autotune::StridedSet::Axis> axes;
  for (auto [count, stride] : repeats) {
    if (count == 0)
      return {};
    axes.push_back({stride, count});
  }
  std::optional<autotune::StridedSet> set = autotune::StridedSet::of(address, bytes, axes);
  return set ? tuner::listRuns(*set) : std::vector<ByteRange>();
}

static void describeMemory(nb::handle trials, const Device &device, tuner::Job &job) {
  using Spans = std::vector<std::pair<uint64_t, uint64_t>>;
  if (!device.checksAccesses())
    for (auto [begin, end] : nb::cast<Spans>(trials.attr("allocations")))
      job.allocations.push_back({begin, end});
  for (nb::handle array : trials.attr("hook_arrays"))
    job.hookArrays.push_back(tuner::getSpan(nb::cast<const Array &>(array).argument));
  for (nb::handle layout : trials.attr("zeroed"))
    llvm::append_range(job.zeroed, listRuns(nb::cast<Layout>(layout)));
}

tuner::Job makeJob(nb::handle trials, const nb::dict &problem) {
  const auto &first = nb::cast<const Call &>(trials.attr("calls")[0]);
  tuner::Job job{.kernel = first.function.parsed,
                 .problem = convertConfig(problem),
                 .stream = first.stream,
                 .isLaunch = true};
  describeMemory(trials, *first.device, job);

  auto each = nb::cast<nb::list>(trials.attr("each"));
  if (nb::cast<bool>(trials.attr("has_hooks")))
    job.hooks = {makeHook(each, "before"), makeHook(each, "after")};
  if (nb::cast<bool>(trials.attr("has_reference")))
    job.hooks.reference = makeHook(each, "reference");
  nb::object timer = trials.attr("timer");
  if (!timer.is_none())
    job.hooks.timer = std::bind_front(callTimer, nb::handle(timer));

  for (nb::handle trial : each) {
    tuner::Candidate &candidate = job.candidates.emplace_back();
    candidate.config = convertConfig(nb::cast<nb::dict>(trial.attr("knobs")));
    if (trial.attr("call").is_none()) {
      candidate.defect = nb::cast<std::string>(trial.attr("defect"));
      continue;
    }
    const auto &call = nb::cast<const Call &>(trial.attr("call"));
    if (call.function.parsed != job.kernel || call.device != first.device)
      throw nb::value_error("all configurations must pass arguments of one form, on one device");
    candidate.call = toTunerCall(call);
  }
  std::vector<ByteRange> unsettled = job.zeroed;
  if (job.hooks.beforeLaunch)
    llvm::append_range(unsettled, job.hookArrays);
  job.indexArrays = readIndexArrays(first, std::move(unsettled));
  return job;
}

/// With `onlyRanks`, nothing is compiled or run.
static tuner::Tuning tune(nb::handle trials, const nb::dict &problem, std::optional<size_t> budget,
                          std::optional<double> seconds, bool exhaustive, bool useCache,
                          bool onlyRanks) {
  const auto &first = nb::cast<const Call &>(trials.attr("calls")[0]);
  return runTuner(makeJob(trials, problem),
                  !onlyRanks && canRunTrials(first) ? first.device : nullptr,
                  getModelledDevice(first),
                  {.budget = budget,
                   .seconds = seconds,
                   .exhaustive = exhaustive,
                   .assemblesShortlist = !onlyRanks,
                   .useCache = useCache,
                   .progress = [](const std::string &) { pollSignals(); }});
}

void bindTuning(nb::module_ &module) {
  bindPrivateMemory(module);

  using tuner::Tuning;
  nb::class_<Tuning>(module, "Tuning")
      .def_ro("warnings", &Tuning::warnings)
      .def_prop_ro("json", [](const Tuning &tuning) { return report::toJson(tuning); })
      .def(
          "write_html",
          [](const Tuning &tuning) {
            return report::writeHtml(tuning, tuner::describe(tuning.device));
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def("raise_failure", [](const Tuning &tuning) { throw tuning.describeFailure(); })
      .def_ro("best", &Tuning::best)
      .def_prop_ro("unrefuted",
                   [](const Tuning &tuning) {
                     std::vector<size_t> candidates;
                     for (const tuner::Outcome &outcome : tuning.outcomes)
                       if (outcome.status != tuner::Status::Wrong &&
                           outcome.status != tuner::Status::Duplicate)
                         candidates.push_back(outcome.candidate);
                     return candidates;
                   })
      .def_prop_ro("order", [](const Tuning &tuning) {
        std::vector<size_t> candidates;
        for (const tuner::Outcome &outcome : tuning.outcomes)
          candidates.push_back(outcome.candidate);
        return candidates;
      });
  module.def("tune", tune, nb::arg(), nb::arg(), nb::arg("budget") = nb::none(),
             nb::arg("seconds") = nb::none(), nb::arg("exhaustive") = false,
             nb::arg("use_cache") = true, nb::arg("only_ranks") = false);
}

} // namespace ridge::python
