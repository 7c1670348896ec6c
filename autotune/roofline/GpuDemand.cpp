#include "autotune/roofline/GpuDemand.h"

#include "autotune/roofline/DataFlow.h"
#include "autotune/roofline/Multicast.h"
#include "autotune/roofline/Reuse.h"
#include "dialect/gpu/Fragments.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/gpu/planning/DotInstructions.h"

using namespace mlir;

namespace ridge::autotune {

/// On a card with `wgmma`, the share of its peak that `mma.sync` reaches.
static constexpr double kOlderMmaShare = 2.0 / 3;
/// Instructions for each element: a special function with its scaling; a conversion, which takes a
/// pair; and arithmetic on indices, most of which is done once for a vector or outside the loop.
static constexpr double kSpecialInstructions = 2, kCastInstructions = 0.5,
                        kIndexInstructions = 0.25;
/// Turning an integer into a float counts as this much of a special function.
static constexpr double kWideningSpecials = 0.75;
/// The part of L1 that shared memory can never take.
static constexpr double kLeastL1Bytes = 28 * 1024;
/// The programs of a wave have drifted out of reach of each other's data by the time that they have
/// read about so many times the size of L2 in so many iterations. Each iteration adds a chance
/// delay, so the drift grows with the root of their number.
static constexpr double kDriftCapacities = 10, kDriftIterations = 512;
/// Programs that do less than this share of a launch's work between them count as idle.
static constexpr double kIdleShare = 0.02;
/// L2 is split in two, and each half keeps its own copy of what all SMs read.
static constexpr double kUsableL2Share = 0.5;
/// The most programs that CUDA launches along the second and third axes.
static constexpr int64_t kMaxOuterGridSize = 65535;

/// `barrier_clocks` is the cost of the two barriers around one exchange through shared memory.
static constexpr double kBarriersPerExchange = 2;
/// A shuffle, and the operation on its result.
static constexpr double kShuffleInstructions = 2;
static constexpr int kRegisterBytes = 4, kVectorBytes = 16;
/// Operands that are loaded in parts narrower than a register cannot be pipelined. But their many
/// loads overlap one another, and timings fit best if that counts as this many stages ahead.
static constexpr int kNarrowLoadOverlap = 2;

namespace {

/// Joins the counts of the launch with the back end's summary of each block.
class DemandBuilder {
public:
  DemandBuilder(WorkAnalysis &work, const gpu::ResourcePlan &plan, const DeviceDescription &device,
                GpuDemand &demand)
      : work(work), plan(plan), device(device), architecture(GpuArchitecture::of(device.target)),
        flow(work.getKernel()), demand(demand), threads(device.sm.warpSize * plan.computeWarps) {}

  void addPhases();
  /// The most that the narrow loads of one block take beyond the plan's registers.
  int getLoadRegisters() const { return mostLoadRegisters; }

  void addDot(DotOp dot, const ComputeWork &compute);
  void addElementwise(const ComputeWork &compute);
  void addCombining(Operation *op) { getPhase(op); }
  void addAccess(const AccessWork &access);

private:
  struct Phase : GpuPhase {
    PerPipe<double> pipeClocks;
    int loadRegisters = 0;
    bool hasWideLoad = false;
    /// Whether its dots wait for other arithmetic, or for narrow loads that threads must pack.
    bool isDependent = false;
  };

  double countWidenings(Operation *op, double share) const;
  void addRuns(const AccessWork &access);
  void addTensorMemory(Block *block, Phase &phase) const;
  Block *findWorkingBlock() const;

  Phase &getPhase(Operation *op) {
    return phases[isa<ReduceOp, ScanOp>(op->getParentOp()) ? op->getParentOp()->getBlock()
                                                           : op->getBlock()];
  }
  const gpu::BlockSummary &getSummary(Block *block) const {
    static const gpu::BlockSummary kEmpty;
    auto found = plan.blocks.find(block);
    return found == plan.blocks.end() ? kEmpty : found->second;
  }
  double getRate(Pipe pipe) const {
    return device.getUnitPeak(pipe, device.units) / device.clockHz;
  }

  WorkAnalysis &work;
  const gpu::ResourcePlan &plan;
  const DeviceDescription &device;
  const GpuArchitecture &architecture;
  DataFlow flow;
  GpuDemand &demand;
  double threads;
  /// The distinct bytes of each access, roughly, summed.
  double distinctBytes = 0;
  int mostLoadRegisters = 0;
  llvm::SmallMapVector<Block *, Phase, 4> phases;
};

} // namespace

void DemandBuilder::addDot(DotOp dot, const ComputeWork &compute) {
  Phase &phase = getPhase(dot);
  gpu::DotSummary planned = getSummary(dot->getBlock()).dots.lookup(dot);
  phase.instructions += planned.hasIssuer ? 0 : planned.instructions;
  phase.dependentSteps += planned.dependentSteps;
  phase.hasAsyncDots |= planned.instruction == gpu::DotInstruction::Async;
  phase.hasChainedDots |= flow.followsDot(dot.getLhs()) || flow.followsDot(dot.getRhs());
  phase.isDependent |= !planned.isScaled && (flow.isComputedFor(dot.getLhs(), dot) ||
                                             flow.isComputedFor(dot.getRhs(), dot));
  // The work leaves out the decoding that tensor cores could do: about two instructions an element.
  bool isDecoded = gpu::getBlockScaling(dot) && !planned.isScaled;
  if (isDecoded)
    phase.instructions += 2.0 * (dot.getM() + dot.getN()) * dot.getK() / threads;
  if (planned.instruction == gpu::DotInstruction::Async && !planned.isScaled &&
      flow.isComputedFor(dot.getRhs(), dot))
    phase.stagedElements += ShapedType::getNumElements(getShape(dot.getRhs().getType())) / threads;
  if (planned.instruction == gpu::DotInstruction::Fma) {
    Pipe pipe = compute.pipe == Pipe::TensorF64 ? device.resolve(Pipe::F64) : Pipe::F32;
    phase.pipeClocks[pipe] += 2 * planned.instructions * threads / getRate(pipe);
    return;
  }
  Pipe pipe = device.resolve(isDecoded ? Pipe::TensorBF16 : compute.pipe);
  bool isOlder = planned.instruction == gpu::DotInstruction::Mma &&
                 architecture.has(GpuArchitecture::AsyncDots);
  phase.pipeClocks[pipe] += 2.0 * planned.warpRows * planned.warpColumns * dot.getK() *
                            demand.numWarps / getRate(pipe) / (isOlder ? kOlderMmaShare : 1);
}

/// The elements that each thread converts, where `share` is an equal share of the tile. If several
/// warps convert the same, their number is taken as for square warp tiles: halving a square either
/// way ties for all else, and the constants were fitted to code that halves it the other way.
double DemandBuilder::countWidenings(Operation *op, double share) const {
  const gpu::BlockSummary &summary = getSummary(op->getBlock());
  double planned = std::max<double>(summary.widenings.lookup(op), share);
  for (Operation *user : op->getUsers()) {
    gpu::DotSummary dot = summary.dots.lookup(user);
    if (dot.instruction == gpu::DotInstruction::Mma && dot.warpRows > gpu::kFragmentRows &&
        dot.warpRows == 2 * dot.warpColumns)
      return user->getOperand(0) == op->getResult(0) ? std::max(planned / std::sqrt(2), share)
                                                     : planned * std::sqrt(2);
  }
  return planned;
}

void DemandBuilder::addElementwise(const ComputeWork &compute) {
  Phase &phase = getPhase(compute.op);
  double perThread = std::max(compute.operations / threads, 1.0);
  Pipe pipe = device.resolve(compute.pipe);
  // Only these pipes are slower than issuing. An f64 operation takes the slot of a multiply-add.
  if (pipe == Pipe::Special || pipe == Pipe::F64)
    phase.pipeClocks[pipe] += perThread * threads * (pipe == Pipe::F64 ? 2 : 1) / getRate(pipe);

  Operation *op = compute.op;
  // Some cards' schedulers have lanes for only half of a warp in each clock.
  double plain = 2.0 * device.sm.partitions * device.sm.warpSize / getRate(Pipe::F32);
  if (!flow.isOnData(op)) {
    phase.instructions += perThread * kIndexInstructions;
  } else if (!isa<CastOpInterface>(op)) {
    phase.instructions +=
        perThread * (compute.pipe == Pipe::Special ? kSpecialInstructions : plain);
  } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
             !getElementTypeOrSelf(op->getOperand(0)).isInteger(1)) {
    perThread = countWidenings(op, perThread);
    phase.widenings += perThread;
    pipe = device.resolve(Pipe::Special);
    phase.pipeClocks[pipe] += perThread * threads * kWideningSpecials / getRate(pipe);
  } else {
    phase.instructions += perThread * kCastInstructions;
  }
}

/// DRAM moves no less than half of a cache line at a time.
void DemandBuilder::addRuns(const AccessWork &access) {
  double bytes = 0, line = architecture.cacheLineBytes;
  llvm::SmallBitVector origins = getOrigins(Access::of(access.op)->base);
  for (unsigned origin : origins.set_bits())
    bytes += work.getLaunch().arguments[origin].end - work.getLaunch().arguments[origin].begin;
  bytes = bytes > 0 ? std::min(bytes, access.bytes.expected) : access.bytes.expected;
  distinctBytes += bytes;
  demand.runsPerByte += bytes / std::max<double>(access.runBytes, line);
  demand.shortRunShare += bytes * std::clamp(line / access.runBytes - 1, 0.0, 1.0);
}

void DemandBuilder::addAccess(const AccessWork &access) {
  if (access.executions.expected == 0)
    return;
  Phase &phase = getPhase(access.op);
  gpu::CopySummary planned = getSummary(access.op->getBlock()).copies.lookup(access.op);
  demand.requestedBytes += access.bytes.expected * (access.reads * planned.readers + access.writes);
  if (planned.prologueReaders) {
    Block *body = access.op->getBlock();
    double tiles =
        work.getExecutions(body->getParentOp()->getBlock()) * (getSummary(body).stages - 1);
    demand.requestedBytes +=
        (planned.prologueReaders - planned.readers) *
        std::min(access.bytes.expected, tiles * access.elements * access.elementBytes);
  }

  double bytes = access.bytes.expected / access.executions.expected;
  // A run that starts inside a sector or a line may reach into one more.
  auto roundUpTo = [&](double unit) {
    double step = std::min<double>(access.alignment, unit);
    return bytes / access.runBytes * (std::ceil(access.runBytes / step) * step + unit - step);
  };
  GpuPhase::Transfer &transfer = access.writes ? phase.stored : phase.loaded;
  transfer.bytes += roundUpTo(architecture.sectorBytes);
  transfer.lines += roundUpTo(architecture.cacheLineBytes) / architecture.cacheLineBytes;
  if (access.reads && access.writes)
    phase.loaded.bytes += roundUpTo(architecture.sectorBytes);
  addRuns(access);

  using Kind = gpu::CopySummary::Kind;
  // What TMA spares the threads, they spend in part on its barriers, unless a producer has those.
  if (planned.kind != Kind::Tma)
    phase.accesses += planned.vectors;
  else if (!getSummary(access.op->getBlock()).hasProducer)
    phase.instructions += planned.vectors;
  if (planned.kind == Kind::CpAsync) {
    phase.copies += planned.vectors;
    phase.shortCopies += planned.vectorBytes < kVectorBytes ? planned.vectors : 0;
  }
  // Registers are filled along the path of shared memory, one of a warp's in each clock.
  if (planned.kind == Kind::Registers)
    phase.sharedClocks += planned.vectors * demand.numWarps *
                          std::max<int64_t>(planned.vectorBytes / kRegisterBytes, 1);
  if (!access.reads)
    return;
  phase.loadDepth = std::max(phase.loadDepth, planned.isIndirect ? 2 : 1);
  // The plan counts a dot's operands as packed, but a load narrower than a register holds a whole
  // one while it is in flight. If this launch's rows start inside a word, it is charged another for
  // its address.
  if (planned.vectorBytes >= kRegisterBytes) {
    phase.hasWideLoad = true;
  } else if (!getSummary(access.op->getBlock()).dots.empty()) {
    phase.narrowLoads += planned.vectors;
    phase.isDependent = true;
    phase.loadRegisters += planned.vectors * (access.alignment < kRegisterBytes ? 2 : 1);
  }
  mostLoadRegisters = std::max(mostLoadRegisters, phase.loadRegisters);
}

/// A register takes as long to move to or from tensor memory as to compute.
void DemandBuilder::addTensorMemory(Block *block, Phase &phase) const {
  const gpu::BlockSummary &summary = getSummary(block);
  phase.instructions += summary.tensorMemoryLoads + summary.tensorMemoryStores;
  if (phase.hasAsyncDots && architecture.has(GpuArchitecture::Tcgen05))
    phase.dotStarts = summary.accumulators > 0 ? 0 : 1.0 * device.sm.partitions / demand.numWarps;
  // The end of the issuer's dot frees its stage at once, and not the start of the next.
  if (summary.accumulators > 0)
    phase.stagesAhead = std::max(phase.stagesAhead, summary.stages);
  if (summary.tensorMemoryLoads > 0) {
    phase.alternatesWithDot = summary.dots.size() == 1 && summary.accumulators == 0;
  } else if (summary.accumulators > 1 &&
             llvm::all_of(summary.dots, [](const auto &dot) { return dot.second.hasIssuer; })) {
    double tiles = work.getExecutions(block->getParentOp()->getBlock()) / demand.programs;
    phase.aheadShare = 1 - 1 / std::max(tiles, 1.0);
  }
}

/// The outermost block that has nearly all of the traffic and that only some programs enter, as
/// when a grid is launched for the worst case; or else the kernel's own.
Block *DemandBuilder::findWorkingBlock() const {
  auto getBytes = [&](Block *within) {
    double bytes = 0;
    for (const AccessWork &access : work.getAccessWork())
      bytes += within->findAncestorOpInBlock(*access.op) ? access.bytes.expected : 0;
    return bytes;
  };
  Block *working = &work.getKernel().front();
  double least = (1 - kIdleShare) * getBytes(working);
  work.getKernel().walk<WalkOrder::PreOrder>([&](scf::IfOp branch) {
    for (Region &region : branch->getRegions())
      if (branch->getBlock() == working && !region.empty() && getBytes(&region.front()) > least)
        working = &region.front();
  });
  return working;
}

void DemandBuilder::addPhases() {
  work.addAllTo(*this);
  demand.runsPerByte /= std::max(distinctBytes, 1.0);
  demand.shortRunShare /= std::max(distinctBytes, 1.0);
  Block *working = findWorkingBlock();
  double launched = work.getCounts().programs;
  demand.programs = std::clamp(work.getExecutions(working), 1.0, launched);
  demand.idlePrograms = launched - demand.programs;

  double sharedRate = device.memory.front().unitBandwidth / device.clockHz;
  double mostDotClocks = 0, mostMathClocks = 0, allDotClocks = 0;
  for (auto &[block, phase] : phases) {
    const gpu::BlockSummary &summary = getSummary(block);
    // A shuffle moves a word for each lane along the path of shared memory.
    double sharedBytes = summary.sharedBytes + summary.shuffles * threads * kRegisterBytes;
    bool isWork = working->findAncestorOpInBlock(block->front());
    phase.executions = work.getExecutions(block) / (isWork ? demand.programs : launched);
    phase.sharedClocks += sharedBytes / sharedRate;
    phase.instructions += summary.sharedAccesses + kShuffleInstructions * summary.shuffles;
    phase.dependentShuffles = summary.dependentShuffles;
    phase.exchanges = plan.multicasts && summary.hasProducer ? summary.dots.size() : 0;
    phase.barriers = summary.barriers / kBarriersPerExchange;
    bool hasNarrowOperands = isa<scf::ForOp>(block->getParentOp()) && !summary.dots.empty() &&
                             phase.loadDepth > 0 && !phase.hasWideLoad;
    phase.stagesAhead = hasNarrowOperands ? kNarrowLoadOverlap : std::max(summary.stages - 1, 1);
    addTensorMemory(block, phase);
    for (Pipe pipe : kAllPipes) {
      double clocks = phase.pipeClocks[pipe];
      bool isDot = pipe <= Pipe::F32;
      (isDot ? phase.dotClocks : phase.mathClocks) += clocks;
      if (double &most = isDot ? mostDotClocks : mostMathClocks; clocks * phase.executions > most) {
        most = clocks * phase.executions;
        (isDot ? demand.dotPipe : demand.mathPipe) = pipe;
      }
    }
    allDotClocks += phase.dotClocks * phase.executions;
    demand.dependentShare += phase.isDependent * phase.dotClocks * phase.executions;
    demand.sharedBytes += sharedBytes * work.getExecutions(block);
    demand.l2Bytes += (phase.loaded.bytes + phase.stored.bytes) * work.getExecutions(block);
    demand.openRuns = std::max(demand.openRuns, phase.loaded.bytes * demand.runsPerByte);
    demand.phases.push_back(phase);
  }
  demand.dependentShare /= std::max(allDotClocks, 1.0);
}

/// Each execution stores and loads every spilled register, through L1 and, as far as the spills of
/// the resident programs overflow each cache, through the next.
static void addSpills(GpuDemand &demand, const DeviceDescription &device, int64_t sharedBytes) {
  if (demand.spilledRegisters == 0)
    return;
  double resident =
      std::clamp<double>(demand.occupancy.programs, 1, std::ceil(demand.programs / device.units));
  double bytes =
      1.0 * demand.spilledRegisters * kRegisterBytes * device.sm.warpSize * demand.numWarps;
  auto getOverflow = [&](double capacity) {
    return std::clamp(1 - capacity / (resident * bytes), 0.0, 1.0);
  };
  demand.evictedSpillShare =
      getOverflow(kLeastL1Bytes + device.sm.sharedBytes - resident * sharedBytes);
  double moved = 2 * bytes * demand.evictedSpillShare;
  double toDram = getOverflow(device.findLevel("l2")->capacity * kUsableL2Share / device.units);
  for (GpuPhase &phase : demand.phases) {
    phase.sharedClocks += 2 * demand.spilledRegisters * demand.numWarps;
    phase.loaded.bytes += moved;
    demand.l2Bytes += moved * phase.executions * demand.programs;
    demand.spilledDramBytes += toDram * moved * phase.executions * demand.programs;
  }
}

static std::optional<Shortfall> findShortfall(const SmLimits &sm, Grid grid, int numWarps,
                                              int64_t sharedBytes) {
  for (const Shortfall &need :
       {Shortfall{"bytes of shared memory", sharedBytes, sm.maxSharedBytesPerProgram},
        {"warps", numWarps, sm.maxWarps},
        {"programs along axis 1", grid.size[1], kMaxOuterGridSize},
        {"programs along axis 2", grid.size[2], kMaxOuterGridSize}})
    if (need.required > need.limit)
      return need;
  return std::nullopt;
}

GpuDemand getGpuDemand(WorkAnalysis &work, const gpu::ResourcePlan &plan,
                       const DeviceDescription &device) {
  GpuDemand demand = {.numWarps = plan.computeWarps};
  DemandBuilder builder(work, plan, device, demand);
  builder.addPhases();
  demand.l2Bytes -= getMulticastSavings(work, plan);
  int registers = plan.registers + builder.getLoadRegisters();
  // Consumers may have more than the launch gives each thread.
  int limit = plan.launchRegisters ? INT_MAX : getRegisterLimit(device.sm, plan.launchWarps);
  demand.registers = std::min({registers, plan.maxRegisters, limit});
  demand.spilledRegisters = registers - demand.registers;
  demand.carveout = 1.0 * plan.sharedBytes / device.sm.sharedBytes;
  demand.occupancy = computeOccupancy(
      device.sm, plan.launchWarps, plan.launchRegisters ? plan.launchRegisters : demand.registers,
      plan.sharedBytes, plan.tensorMemoryColumns);
  demand.shortfall =
      findShortfall(device.sm, work.getLaunch().grid, plan.launchWarps, plan.sharedBytes);

  const Footprint &all = work.getFootprint(work.getCounts().programs);
  double capacity = device.findLevel("l2")->capacity;
  double wave =
      std::min(demand.programs, 1.0 * device.units * std::max(demand.occupancy.programs, 1));
  double fetched = getFetchedBytes(work, {capacity * kUsableL2Share}, wave);
  demand.dramBytes = fetched + all.written.expected;
  demand.refetchedBytes = fetched - all.read.expected;
  double iterations = 1;
  for (const GpuPhase &phase : demand.phases)
    iterations = std::max(iterations, phase.executions);
  double drift = std::pow(fetched * wave / demand.programs / (kDriftCapacities * capacity), 2) *
                 iterations / kDriftIterations;
  demand.driftingBytes = std::max(demand.l2Bytes - demand.dramBytes, 0.0) * drift / (1 + drift);
  addSpills(demand, device, plan.sharedBytes);
  demand.residentShare = std::clamp(
      (1 - work.getCounts().uniqueBytes.expected / capacity) / (1 - kUsableL2Share), 0.0, 1.0);
  return demand;
}

} // namespace ridge::autotune
