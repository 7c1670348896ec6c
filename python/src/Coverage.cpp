// Which configurations do the whole job: for a winner's later launches, and for a proposed space.

#include "python/src/Coverage.h"

#include "python/src/Array.h"
#include "python/src/NativeWork.h"
#include "python/src/Objects.h"
#include "python/src/Placement.h"

#include "autotune/search/ProposedSpace.h"
#include "lib/runtime/ThreadPool.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

Device *getReadableDevice(const Call &call) {
  return isCaptured(call) || hasMeta(call.arguments) ? nullptr : call.device;
}

/// Analyses the calls whose specialisations are new to `guard`.
static void analyse(Guard &guard, llvm::ArrayRef<Call> calls) {
  std::vector<const Call *> fresh;
  for (const Call &call : calls)
    if (!guard.analyses.contains(toText(call.getKey())))
      fresh.push_back(&call);
  std::vector<std::shared_ptr<autotune::Coverage>> results(fresh.size());
  if (!fresh.empty()) {
    NativeWork work;
    parallelFor(std::ssize(fresh), [&](int64_t begin, int64_t end, unsigned) {
      for (int64_t i = begin; i < end; ++i) {
        try {
          KernelModule kernel(*fresh[i]->function.parsed, fresh[i]->signature, fresh[i]->options);
          results[i] = std::make_shared<autotune::Coverage>(kernel);
        } catch (const CompilationError &) {
          results[i] = nullptr;
        }
      }
    });
  }
  for (auto [call, result] : llvm::zip_equal(fresh, results))
    guard.analyses.try_emplace(toText(call->getKey()), *call, result);
}

/// The winner's call comes first. There are none if that does not compile.
static std::vector<autotune::Contender> listContenders(Guard &guard, llvm::ArrayRef<Call> calls) {
  analyse(guard, calls);
  std::vector<autotune::Contender> contenders;
  for (const Call &call : calls) {
    if (auto coverage = guard.analyses.at(toText(call.getKey())).second)
      contenders.emplace_back("", coverage, Launch{call.grid, call.arguments});
    else if (contenders.empty())
      break;
  }
  return contenders;
}

static bool review(Guard &guard, const std::vector<Call> &calls, uint64_t otherGrid,
                   bool isChosen) {
  std::vector<autotune::Contender> contenders = listContenders(guard, calls);
  return !contenders.empty() &&
         guard.condition.review(toText(calls.front().getKey()), contenders, otherGrid,
                                getReadableDevice(calls.front()), isChosen);
}

/// Whether the IR shows that the first call is as complete as any of the others.
static bool isUndisputed(Guard &guard, const std::vector<Call> &calls) {
  std::vector<autotune::Contender> contenders = listContenders(guard, calls);
  if (contenders.empty())
    return false;
  autotune::Ruling ruling = judge(contenders, getReadableDevice(calls.front()));
  return ruling.doubt.empty() && ruling.defects.front().reason.empty();
}

static nb::dict toDict(const tuner::Config &config) {
  nb::dict values;
  for (const auto &[name, value] : config)
    values[name.c_str()] =
        value.getIf<bool>() ? nb::cast(*value.getIf<bool>()) : nb::cast(*value.getIf<int64_t>());
  return values;
}

/// `bind` takes a dict of values for the `open` constexprs, and returns a call.
static nb::list proposeSpace(const std::vector<std::string> &open, const nb::callable &bind) {
  std::string name;
  auto bindConfig = [&](const tuner::Config &config) -> tuner::BoundCall {
    auto call = nb::cast<Call>(bind(toDict(config)));
    name = call.function.parsed->name();
    return {call.function.parsed, toTunerCall(call), getReadableDevice(call)};
  };
  try {
    nb::list configs;
    for (const tuner::Config &config : tuner::proposeSpace(open, bindConfig))
      configs.append(toDict(config));
    return configs;
  } catch (const tuner::MissingArgument &error) {
    throw nb::type_error((name + "(): " + error.what()).c_str());
  }
}

void bindCoverage(nb::module_ &module) {
  nb::class_<Guard>(module, "Guard")
      .def(nb::init<bool>())
      .def_rw("finest", &Guard::finest)
      .def_prop_ro("needs_other_grid",
                   [](const Guard &guard) { return guard.condition.needsOtherGrid(); })
      .def("admits",
           [](const Guard &guard, const Call &call) {
             return guard.condition.admits(toText(call.getKey()), {call.grid, call.arguments}, 0,
                                           [&] { return getReadableDevice(call); });
           })
      .def("review", review)
      .def("is_undisputed", isUndisputed);
  module.def("propose_space", proposeSpace);
}

} // namespace ridge::python
