#include "autotune/roofline/GpuEstimate.h"

namespace ridge::autotune {

/// The norm for resources that work at once. Near a tie they still get in each other's way.
static constexpr double kContentionNorm = 8;
static constexpr double kShuffleClocks = 30;
/// For a producer to compare its tiles with its cluster's: a message to another SM, and about a
/// hundred instructions of one warp.
static constexpr double kExchangeClocks = 600;
/// The stall for a spilled register that is still in L1, as a share of that for one that is not.
static constexpr double kNearSpillShare = 0.1;
/// So many elements a thread double the stall for staging an operand.
static constexpr double kStagedElements = 128;
/// DRAM opens a row for each run of addresses, which costs as much as moving so many bytes.
static constexpr double kRunBytes = 12;
/// The unit of `open_run_loss`.
static constexpr double kOpenRuns = 256;
/// A thread can start so many copies before it has to wait for the SM's path to take them.
static constexpr double kQueuedCopies = 8;
/// Misses wait in L1 for their data, so a small L1 slows loads. Dots and DRAM only wait for those,
/// and feel this share of `carveout_loss`.
static constexpr double kIndirectCarveoutShare = 0.5;
/// However far ahead loads start, this share of the shorter of the SMs' and DRAM's times shows.
static constexpr double kExposedShare = 0.05;

static double overlap(std::initializer_list<double> times, double norm) {
  double longest = std::max(times), sum = 0;
  if (longest <= 0)
    return 0;
  if (norm == kContentionNorm) {
    for (double time : times) {
      double square = time * time;
      sum += square * square * square * square;
    }
    return std::sqrt(std::sqrt(std::sqrt(sum)));
  }
  for (double time : times)
    sum += time < longest ? std::pow(time / longest, norm) : 1;
  return longest * std::pow(sum, 1 / norm);
}

namespace {

/// In clocks: how long one program keeps each of its SM's resources, and how long it takes alone.
struct ProgramTimes {
  double dots = 0, math = 0, shared = 0, issue = 0, port = 0;
  double alone = 0;
};

} // namespace

/// What a warp waits for in one execution, besides loads and the SM's resources.
static double getStallClocks(const GpuPhase &phase, const GpuDemand &demand, const GpuCosts &costs,
                             double warpsPerScheduler) {
  double clocks =
      phase.dependentShuffles * kShuffleClocks +
      phase.barriers * costs.barrierClocks * (1 + warpsPerScheduler) +
      phase.shortCopies * costs.shortCopyClocks + phase.narrowLoads * costs.narrowLoadClocks +
      demand.spilledRegisters * (kNearSpillShare + demand.evictedSpillShare) * costs.spillClocks;
  // With several dots, the operands of one arrive while another runs.
  if (phase.stagesAhead == 1 && !phase.hasChainedDots)
    clocks += phase.dependentSteps * costs.operandClocks;
  // Staging waits for its load too, and so gains from a deeper pipeline.
  if (phase.stagedElements > 0)
    clocks += costs.stagingClocks * (1 + phase.stagedElements / kStagedElements) *
              std::sqrt(2.0 / phase.stagesAhead);
  return clocks;
}

/// `dotScale` multiplies the time of dots.
static ProgramTimes getProgramTimes(const GpuDemand &demand, const GpuCosts &costs,
                                    double schedulers, double loadClocks, double dotScale) {
  double warpsPerScheduler = demand.numWarps / schedulers;
  double idleSchedulers = std::max(1 / warpsPerScheduler, 1.0);
  ProgramTimes times = {.issue = costs.loopInstructions * warpsPerScheduler,
                        .alone = costs.programClocks};
  // What the issuer does ahead of the consumers, and what they could do meanwhile.
  double ahead = 0, behind = 0, aheadShare = 0;
  for (const GpuPhase &phase : demand.phases) {
    double dots = dotScale * phase.dotClocks / costs.dotEfficiency;
    double shared = phase.sharedClocks / costs.dotEfficiency;
    double instructions = phase.instructions + phase.accesses * costs.accessInstructions +
                          phase.widenings * costs.widenInstructions +
                          demand.spilledRegisters * costs.spillInstructions +
                          costs.loopInstructions;
    auto getPortClocks = [&](const GpuPhase::Transfer &transfer) {
      return std::max(transfer.bytes * costs.byteClocks, transfer.lines * costs.lineClocks);
    };
    double loading = getPortClocks(phase.loaded), storing = getPortClocks(phase.stored);
    // A pipeline starts copies for the iterations beyond the last too.
    double runs = std::min(phase.executions, 1.0);
    double filling = phase.stagesAhead > 1
                         ? runs * phase.stagesAhead * phase.copies * costs.fillInstructions
                         : 0;
    double idleDots = dots > 0 ? phase.dotStarts * costs.dotStartClocks : 0;
    double idleBanks = phase.barriers * costs.idleBankClocks;

    times.dots += phase.executions * (dots + idleDots * warpsPerScheduler);
    times.math += phase.executions * phase.mathClocks;
    times.shared += phase.executions * (shared + idleBanks * warpsPerScheduler);
    times.issue += (phase.executions * instructions + filling) * warpsPerScheduler;
    times.port += phase.executions * (loading + storing);

    double gaps = phase.hasAsyncDots ? 0 : costs.loneWarpLoss / std::max(warpsPerScheduler, 1.0);
    double blocked = 1 - kQueuedCopies / std::max(phase.copies, kQueuedCopies);
    double busy = overlap({dots * (1 + gaps) * idleSchedulers, phase.mathClocks * idleSchedulers,
                           shared, instructions * std::max(costs.issueClocks, warpsPerScheduler),
                           phase.dependentSteps * costs.dotStepClocks},
                          kContentionNorm) +
                  getStallClocks(phase, demand, costs, warpsPerScheduler) + storing +
                  blocked * loading * costs.burstShare;
    if (phase.alternatesWithDot)
      busy += std::min(dots, instructions * std::max(costs.issueClocks, warpsPerScheduler));
    // A stage is taken from its load's issue to the end of its use.
    double latency = phase.loadDepth * loadClocks + (phase.exchanges > 0) * kExchangeClocks;
    busy = std::max(busy, phase.exchanges * kExchangeClocks);
    double stage = latency + (phase.loadDepth > 0 ? loading * costs.queueFactor : 0) + busy;
    double clocks = phase.executions * std::max(busy, stage / phase.stagesAhead);
    times.alone +=
        clocks + (phase.stagesAhead > 1 ? runs * latency : 0) + filling * costs.issueClocks;
    (phase.aheadShare > 0 ? ahead : behind) += clocks;
    aheadShare = std::max(aheadShare, phase.aheadShare);
  }
  times.alone -= aheadShare * std::min(ahead, behind);
  return times;
}

/// How long `count` programs on one SM keep its busiest resource.
static double getBusyClocks(const ProgramTimes &times, double count, const GpuDemand &demand,
                            const DeviceDescription &device) {
  // A warp stays on its scheduler, so the one with the most warps sets the pace. At best warps are
  // dealt out evenly; at worst each program starts one scheduler after the last one's first.
  double warps = demand.numWarps, schedulers = device.sm.partitions;
  double most = std::ceil(count * warps / schedulers);
  if (warps < schedulers) {
    double rounds = std::floor(count / schedulers);
    double crowded = rounds * warps + std::min(count - rounds * schedulers, warps);
    most += device.costs.crowding * (crowded - most);
  }
  double paced = most * schedulers / warps;
  return overlap({paced * times.dots, paced * times.math, paced * times.issue, count * times.shared,
                  count * times.port},
                 kContentionNorm +
                     demand.dependentShare * (device.costs.dependentNorm - kContentionNorm));
}

static double getDramSeconds(const GpuDemand &demand, const DeviceDescription &device,
                             double missed) {
  const GpuCosts &costs = device.costs;
  double bytes = demand.dramBytes + (costs.refetchShare - 1) * demand.refetchedBytes +
                 costs.driftShare * demand.driftingBytes;
  bytes *=
      missed * (1 + kRunBytes * demand.runsPerByte + costs.shortRunLoss * demand.shortRunShare);
  return (bytes + demand.spilledDramBytes) / (device.dram().bandwidth * costs.dramEfficiency);
}

/// Fills `terms` too, unless it is null.
static double getSeconds(const GpuDemand &demand, const DeviceDescription &device,
                         CacheState caches, std::vector<Estimate::Term> *terms) {
  const GpuCosts &costs = device.costs;
  double missed = caches == CacheState::Warm ? 1 - demand.residentShare : 1;
  // A tile arrives with the last of its lines, so even a few misses delay most tiles.
  double late = std::sqrt(std::min(missed * demand.dramBytes / std::max(demand.l2Bytes, 1.0), 1.0));
  double programs = std::ceil(demand.programs / device.units);
  double resident = std::max(demand.occupancy.programs, 1);
  double crowdedL1 = costs.carveoutLoss * std::min(programs, resident) * demand.carveout;
  double slowedHz = device.clockHz / (1 + crowdedL1);
  double indirectSlowdown = 1 + kIndirectCarveoutShare * crowdedL1;
  ProgramTimes times = getProgramTimes(demand, costs, device.sm.partitions,
                                       costs.loadClocks + late * costs.missClocks +
                                           demand.numWarps * costs.warpLoadClocks,
                                       indirectSlowdown / (1 + crowdedL1));
  double dram = getDramSeconds(demand, device, missed) * indirectSlowdown;
  double l2 = demand.l2Bytes * costs.l2Share / device.memory[1].bandwidth;

  // A wave puts up to `count` programs on an SM, and has a `share` of the launch's traffic.
  auto getWaveSeconds = [&](double count, double share) {
    double own =
        overlap({getBusyClocks(times, count, demand, device), times.alone}, costs.overlapNorm) /
        slowedHz;
    double memory = share * dram * (1 + costs.openRunLoss * count * demand.openRuns / kOpenRuns);
    return overlap({own, share * l2, memory}, costs.memoryNorm) +
           kExposedShare * std::min(own, memory);
  };
  double fullWaves = std::floor((programs - 1) / resident);
  double share = resident * device.units / demand.programs;
  double seconds = getWaveSeconds(programs - fullWaves * resident, 1 - fullWaves * share);
  if (fullWaves > 0) {
    double wave = getWaveSeconds(resident, share);
    seconds = std::lerp(seconds + fullWaves * wave, wave / share, costs.stagger);
  }
  seconds += (std::min(programs, resident) * demand.numWarps * costs.warpStartClocks +
              demand.idlePrograms / (resident * device.units) * costs.programClocks) /
             device.clockHz;

  if (terms) {
    double scale = programs / slowedHz;
    // Only the part of a program's own time that it spends waiting.
    double waiting = std::max(times.alone - getBusyClocks(times, 1, demand, device), 0.0);
    *terms = {{"launch", device.launchSeconds},
              {toString(demand.dotPipe).str(), times.dots * scale},
              {toString(demand.mathPipe).str(), times.math * scale},
              {"issue", times.issue * scale},
              {"shared", times.shared * scale},
              {"l2", std::max(l2, times.port * scale)},
              {"dram", dram},
              {"latency", (fullWaves + 1) * waiting / slowedHz}};
  }
  return device.launchSeconds + seconds;
}

Estimate estimateOnGpu(const GpuDemand &demand, const DeviceDescription &device,
                       CacheState caches) {
  std::vector<Estimate::Term> terms;
  double seconds = getSeconds(demand, device, caches, &terms);
  return Estimate::of(seconds, std::move(terms));
}

double estimateSecondsOnGpu(const GpuDemand &demand, const DeviceDescription &device,
                            CacheState caches) {
  return getSeconds(demand, device, caches, nullptr);
}

} // namespace ridge::autotune
