#include "autotune/roofline/CostModel.h"

#include "autotune/roofline/Bound.h"
#include "autotune/roofline/CpuEstimate.h"
#include "autotune/roofline/GpuEstimate.h"

namespace ridge::autotune {

struct CostModel::State {
  State(KernelModule &kernel, const Launch &launch, const DeviceDescription &device,
        CacheState caches, IndexArrays *arrays)
      : unoptimised(kernel.unoptimisedModule()), device(device), caches(caches),
        planner(kernel.module()), work(kernel.function(), launch, arrays),
        bound(computeBound(work, device)) {}

  void assessOnGpu(const CompileOptions &options, Assessment &assessment);
  void assessOnCpu(const CompileOptions &options, Assessment &assessment);

  mlir::ModuleOp unoptimised;
  const DeviceDescription &device;
  CacheState caches;
  gpu::ResourcePlanner planner;
  WorkAnalysis work;
  Bound bound;
  /// By the optimisations that are disabled, since warps and stages change nothing on a CPU.
  std::map<decltype(CompileOptions::disabled), Estimate> cpuEstimates;
};

CostModel::CostModel(KernelModule &kernel, const Launch &launch, const DeviceDescription &device,
                     CacheState caches, IndexArrays *arrays) {
  kernel.optimise();
  state = std::make_unique<State>(kernel, launch, device, caches, arrays);
}

CostModel::CostModel(CostModel &&) noexcept = default;
CostModel::~CostModel() = default;

const WorkCounts &CostModel::counts() const { return state->work.getCounts(); }

void CostModel::State::assessOnGpu(const CompileOptions &options, Assessment &assessment) {
  gpu::ResourcePlan plan = planner.plan(options);
  GpuDemand demand = getGpuDemand(work, plan, device);
  assessment.shortfall = demand.shortfall;
  assessment.bound = addSharedCeiling(bound, work, plan, device);
  assessment.estimate = estimateOnGpu(demand, device, caches);
  assessment.traffic = {
      {"shared", demand.sharedBytes}, {"l2", demand.l2Bytes}, {"dram", demand.dramBytes}};
  assessment.requestedBytes = demand.requestedBytes;
  assessment.sharedBytes = plan.sharedBytes;
  assessment.registers = demand.registers;
  assessment.occupancy = demand.occupancy;
  assessment.isClustered = plan.cluster.size > 1;
  assessment.registerNeed = 1.0 * (demand.registers + demand.spilledRegisters) / plan.maxRegisters;
}

void CostModel::State::assessOnCpu(const CompileOptions &options, Assessment &assessment) {
  if (!cpuEstimates.contains(options.disabled)) {
    CpuWork planned(unoptimised, work, options, device.units);
    cpuEstimates[options.disabled] = estimateOnCpu(planned, options, device, caches);
  }
  assessment.estimate = cpuEstimates[options.disabled];
  assessment.traffic = getCpuTraffic(work, device);
  assessment.requestedBytes =
      (work.getCounts().loadedBytes + work.getCounts().storedBytes).expected;
}

/// Pipes run in parallel, so the busiest one sets the rate of the whole instruction mix.
static double getMixedPeak(const WorkCounts &counts, const DeviceDescription &device) {
  PerPipe<double> seconds;
  double longest = 0;
  for (Pipe pipe : kAllPipes) {
    if (pipe == Pipe::Integer)
      continue;
    Pipe actual = device.resolve(pipe);
    seconds[actual] += counts.useful[pipe].expected / device.peak[actual];
    longest = std::max(longest, seconds[actual]);
  }
  return longest > 0 ? counts.flops() / longest : device.peak[Pipe::F32];
}

Assessment CostModel::assess(CompileOptions options) {
  const DeviceDescription &device = state->device;
  options.target = device.target;
  options.validate();

  Assessment assessment = {.bound = state->bound, .flops = counts().flops()};
  if (counts().programs == 0) {
    assessment.estimate = {0, "launch"};
    for (const MemoryLevel &level : device.memory)
      assessment.traffic.push_back({level.name, 0});
  } else if (device.isGpu()) {
    state->assessOnGpu(options, assessment);
  } else {
    state->assessOnCpu(options, assessment);
  }
  assessment.estimate.seconds = std::max(assessment.estimate.seconds, assessment.bound.seconds);
  assessment.roofline = placeOnRoofline(assessment.flops, assessment.traffic.back().bytes,
                                        getMixedPeak(counts(), device), device.dram().bandwidth);
  return assessment;
}

} // namespace ridge::autotune
