#include "bench/ranking/Timings.h"

#include "autotune/roofline/Bound.h"
#include "autotune/roofline/GpuEstimate.h"
#include "lib/runtime/ThreadPool.h"

namespace ridge::bench {

using namespace autotune;

llvm::StringRef Setup::getFamily() const {
  return device.target.computeCapability < 90 ? "a100-sxm-80gb" : "h100-sxm";
}

double Timing::estimate(const Setup &setup) const {
  if (getShortfall())
    return HUGE_VAL;
  double sum = 0;
  for (const GpuDemand &demand : demands)
    sum += estimateSecondsOnGpu(demand, setup.device, setup.caches);
  return std::max(sum, boundSeconds);
}

double Group::getBestSeconds() const {
  return std::ranges::min_element(timings, {}, &Timing::seconds)->seconds;
}

std::vector<double> Group::estimate() const {
  std::vector<double> estimates;
  for (const Timing &timing : timings)
    estimates.push_back(timing.estimate(*setup));
  return estimates;
}

namespace {

/// One launch of one timing.
struct Task {
  const Group *group;
  size_t launch;
  Timing *timing;
  tuner::Call call;
  std::shared_ptr<IndexArrays> indexArrays;
  double boundSeconds = 0;
};

} // namespace

/// `tasks` share a signature, so one module and its plans serve all their problems.
static void modelTogether(const frontend::JitFunction &function,
                          llvm::MutableArrayRef<Task> tasks) {
  KernelModule kernel(function, tasks.front().call.signature);
  kernel.optimise();
  gpu::ResourcePlanner planner(kernel.module());
  std::map<std::string, gpu::ResourcePlan> plans;
  std::optional<WorkAnalysis> work;
  std::string analysed;
  for (auto &[group, launch, timing, call, indexArrays, boundSeconds] : tasks) {
    const DeviceDescription &card = group->setup->device;
    std::string launched = llvm::formatv("{0} {1} {2}", group, launch, call.grid.numPrograms());
    if (std::exchange(analysed, launched) != launched)
      work.emplace(kernel.function(), call.toLaunch(), indexArrays.get());
    call.options.target = card.target;
    auto [plan, isNew] = plans.try_emplace(llvm::formatv(
        "{0} {1} {2}", card.target.str(), call.options.numWarps, call.options.numStages));
    if (isNew)
      plan->second = planner.plan(call.options);
    GpuDemand &demand = timing->demands[launch];
    demand = getGpuDemand(*work, plan->second, card);
    boundSeconds = addSharedCeiling(computeBound(*work, card), *work, plan->second, card).seconds;
    if (demand.shortfall && launch == 0 && group->setup->isOwn)
      timing->compiledSharedBytes =
          KernelModule(function, call.signature).compile(call.options).scratchBytes;
  }
}

void modelTimings(std::vector<Group> &groups) {
  std::map<std::pair<std::string, std::string>, tuner::Problem> loaded;
  std::map<std::string, std::pair<tuner::KernelRef, std::vector<Task>>> bySignature;
  for (Group &group : groups) {
    auto first = loaded.find({group.kernel, group.workload});
    if (first == loaded.end())
      first = loaded
                  .try_emplace({group.kernel, group.workload},
                               tuner::Problem::load(group.kernel, "", group.workload, {}, true))
                  .first;
    for (auto [launch, sizes] : llvm::enumerate(group.launches)) {
      tuner::Problem problem(first->second.kernel(), first->second.source(), sizes, /*isGpu=*/true);
      tuner::Job job =
          problem.makeJob(llvm::map_to_vector(group.timings, std::mem_fn(&Timing::config)));
      for (auto [timing, candidate] : llvm::zip_equal(group.timings, job.candidates)) {
        if (!candidate.defect.empty())
          throw Error(sizes.str() + ": " + candidate.defect);
        timing.demands.emplace_back();
        auto &[kernel, tasks] =
            bySignature[group.kernel + group.workload + toString(candidate.call.signature)];
        kernel = problem.kernel();
        tasks.push_back({&group, launch, &timing, std::move(candidate.call), job.indexArrays});
      }
    }
  }

  auto batches = llvm::to_vector(llvm::make_pointer_range(llvm::make_second_range(bySignature)));
  parallelFor(batches.size(), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t batch = begin; batch < end; ++batch)
      modelTogether(*batches[batch]->first, batches[batch]->second);
  });
  for (const auto *batch : batches)
    for (const Task &task : batch->second)
      task.timing->boundSeconds += task.boundSeconds;
}

} // namespace ridge::bench
