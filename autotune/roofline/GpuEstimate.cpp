#include "autotune/roofline/GpuEstimate.h"

namespace ridge::autotune {

/// Each has its own instruction issue and its own tensor core.
static constexpr double kSchedulers = 4;
/// The counter, the test and the branch of a trip, and the turning of a pipeline's ring.
static constexpr double kPhaseInstructions = 8;

/// The time of resources that work at once. Near a tie they get in each other's way.
static double contend(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

static double overlap(double a, double b, double norm) {
  auto [shorter, longer] = std::minmax(a, b);
  return shorter > 0 ? longer * std::pow(1 + std::pow(shorter / longer, norm), 1 / norm) : longer;
}

namespace {

/// In clocks: how long one program keeps each of its SM's resources, and how long it takes alone.
struct ProgramTimes {
  double dots = 0, math = 0, shared = 0, issue = 0, port = 0;
  double alone = 0;
};

} // namespace

static ProgramTimes getProgramTimes(const GpuDemand &demand, const GpuCosts &costs) {
  ProgramTimes times = {.alone = costs.programClocks};
  double spills = demand.spilledRegisters * costs.spillInstructions;
  double idleSchedulers = std::max(kSchedulers / demand.numWarps, 1.0);
  for (const GpuPhase &phase : demand.phases) {
    double dots = phase.dotClocks / costs.dotEfficiency;
    // Spills go through the same path as shared memory, a warp's register in each clock.
    double shared = phase.sharedClocks + spills * demand.numWarps;
    double instructions = phase.instructions + phase.accesses * costs.accessInstructions + spills +
                          kPhaseInstructions;
    double loading = phase.loadedBytes * costs.byteClocks;
    double storing = phase.storedBytes * costs.byteClocks;

    times.dots += phase.executions * dots;
    times.math += phase.executions * phase.mathClocks;
    times.shared += phase.executions * shared;
    times.issue += phase.executions * instructions * demand.numWarps / kSchedulers;
    times.port += phase.executions * std::max(loading + storing, phase.lines * costs.lineClocks);

    double busy =
        contend({dots * idleSchedulers, phase.mathClocks * idleSchedulers, shared,
                 instructions * costs.issueClocks, phase.dependentSteps * costs.dotStepClocks}) +
        phase.barriers * costs.barrierClocks + storing;
    // A stage is taken from its load's issue to the end of its use.
    double latency = phase.loadDepth * costs.loadClocks;
    double stage = latency + loading + busy;
    times.alone +=
        phase.stagesAhead == 1
            ? phase.executions * stage
            : phase.executions * overlap(busy, stage / phase.stagesAhead, costs.overlapNorm) +
                  std::min(phase.executions, 1.0) * latency;
  }
  return times;
}

Estimate estimateOnGpu(const GpuDemand &demand, const DeviceDescription &device,
                       CacheState caches) {
  const GpuCosts &costs = device.costs;
  ProgramTimes times = getProgramTimes(demand, costs);
  double busy = contend({times.dots, times.math, times.shared, times.issue, times.port});

  double programs = std::ceil(demand.programs / device.units);
  double resident = std::max(demand.occupancy.programs, 1);
  double fullBatches = std::floor(programs / resident), rest = programs - fullBatches * resident;
  double clocks = fullBatches * overlap(resident * busy, times.alone, costs.overlapNorm) +
                  (rest > 0 ? overlap(rest * busy, times.alone, costs.overlapNorm) : 0);

  double missed = caches == CacheState::Warm ? 1 - demand.residentShare : 1;
  double dram = missed * demand.dramBytes / (device.dram().bandwidth * costs.dramEfficiency);
  double l2 = demand.l2Bytes * costs.l2Share / device.findLevel("l2")->bandwidth;
  double scale = programs / device.clockHz;
  return Estimate::of(device.launchSeconds + contend({clocks / device.clockHz, l2, dram}),
                      {{"launch", device.launchSeconds},
                       {toString(demand.dotPipe).str(), times.dots * scale},
                       {toString(demand.mathPipe).str(), times.math * scale},
                       {"issue", times.issue * scale},
                       {"shared", times.shared * scale},
                       {"l2", std::max(l2, times.port * scale)},
                       {"dram", dram},
                       // Only the part of a program's own time that it spends waiting.
                       {"latency", std::ceil(programs / resident) *
                                       std::max(times.alone - busy, 0.0) / device.clockHz}});
}

} // namespace ridge::autotune
