#include "autotune/search/ProblemTuning.h"

#include "autotune/search/SpecialisedTwins.h"
#include "lib/compiler/Devices.h"

namespace ridge::tuner {

std::vector<Config> listCandidates(const Problem &problem, Target target) {
  std::vector<Config> configs = problem.enumerateSpace();
  addSpecialisedTwins(configs, target, [&](const Config &config) {
    Candidate candidate = problem.bind(config);
    return candidate.defect.empty() ? BoundCall{problem.kernel(), candidate.call} : BoundCall();
  });
  return configs;
}

Tuning tuneProblem(const ProblemRequest &request, const TuningOptions &options) {
  Elapsed elapsed;
  const std::string &name = request.device;
  std::unique_ptr<Device> device = namesRunnableDevice(name) ? openDevice(name) : nullptr;
  // The workload's mistakes come before a calibration, which takes a while.
  Target target = device ? device->target() : describe(name).target;
  Problem problem = Problem::load(request.files, request.sizes, target.isCuda());
  std::vector<Config> configs =
      request.chooseConfigs ? request.chooseConfigs(problem) : listCandidates(problem, target);
  problem.bind(configs.front());
  autotune::DeviceDescription description = describe(name, options);
  if (device)
    problem.allocate(*device);

  Job job = problem.makeJob(configs);
  for (Candidate &candidate : job.candidates)
    candidate.call.options.disabled.insert(request.disabled.begin(), request.disabled.end());
  Tuning tuning = tune(job, device.get(), description, options);
  tuning.elapsedSeconds = elapsed.seconds();
  return tuning;
}

} // namespace ridge::tuner
