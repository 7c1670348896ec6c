#include "autotune/roofline/CostModel.h"

#include "autotune/roofline/Bound.h"
#include "autotune/roofline/CpuEstimate.h"
#include "autotune/roofline/CpuMemory.h"
#include "autotune/roofline/GpuEstimate.h"
#include "lib/gpu/Passes.h"

namespace ridge::autotune {

struct CostModel::State {
  State(KernelModule &kernel, mlir::ModuleOp module, const Launch &launch,
        const DeviceDescription &device, CacheState caches, IndexArrays *arrays)
      : kernel(kernel), device(device), caches(caches), planner(module),
        work(*module.getOps<mlir::func::FuncOp>().begin(), launch, arrays),
        bound(computeBound(work, device)) {}

  void assessOnGpu(const CompileOptions &options, Assessment &assessment);
  void assessOnCpu(const CompileOptions &options, Assessment &assessment);
  /// The state of the launch whose programs are the blocks that run under `options`.
  State &getBlocks(const CompileOptions &options);

  KernelModule &kernel;
  const DeviceDescription &device;
  CacheState caches;
  gpu::ResourcePlanner planner;
  WorkAnalysis work;
  Bound bound;
  /// By the optimisations that are disabled, since warps and stages change nothing on a CPU.
  std::map<decltype(CompileOptions::disabled), Estimate> cpuEstimates;
  /// Once the back end has been asked: the kernel with its programs split, unless it declined.
  std::optional<mlir::OwningOpRef<mlir::ModuleOp>> split;
  std::unique_ptr<State> blocks;
};

CostModel::CostModel(KernelModule &kernel, const Launch &launch, const DeviceDescription &device,
                     CacheState caches, IndexArrays *arrays) {
  kernel.optimise();
  state = std::make_unique<State>(kernel, kernel.module(), launch, device, caches, arrays);
}

CostModel::CostModel(CostModel &&) noexcept = default;
CostModel::~CostModel() = default;

const WorkCounts &CostModel::counts() const { return state->work.getCounts(); }

CostModel::State &CostModel::State::getBlocks(const CompileOptions &options) {
  if (!gpu::maySplitPrograms(options))
    return *this;
  if (!split && split.emplace(kernel.split(options))) {
    Launch doubled = work.getLaunch();
    doubled.grid.size[0] =
        std::min<int64_t>(int64_t{gpu::kBlocksOfSplitProgram} * doubled.grid.size[0], INT32_MAX);
    blocks =
        std::make_unique<State>(kernel, **split, doubled, device, caches, work.getIndexArrays());
    // A block's half of a rhs does not tell how much of its dot is padding.
    blocks->bound = bound;
  }
  return blocks ? *blocks : *this;
}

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
    CpuWork planned(kernel.unoptimisedModule(), work, options, device.units);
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
    state->getBlocks(options).assessOnGpu(options, assessment);
  } else {
    state->assessOnCpu(options, assessment);
  }
  assessment.estimate.seconds = std::max(assessment.estimate.seconds, assessment.bound.seconds);
  assessment.roofline = placeOnRoofline(assessment.flops, assessment.traffic.back().bytes,
                                        getMixedPeak(counts(), device), device.dram().bandwidth);
  return assessment;
}

} // namespace ridge::autotune
