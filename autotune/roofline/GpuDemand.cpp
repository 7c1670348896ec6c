#include "autotune/roofline/GpuDemand.h"

#include "autotune/roofline/Reuse.h"
#include "lib/gpu/planning/DotPlan.h"

using namespace mlir;

namespace ridge::autotune {

static constexpr double kLanes = layout::kWarpSize;
static constexpr double kSectorBytes = 32, kLineBytes = 128, kVectorBytes = 16;
/// What a warp moves to or from shared memory in one instruction.
static constexpr double kWarpVectorBytes = kLanes * kVectorBytes;
/// On a card with `wgmma`, the share of its peak that `mma.sync` reaches.
static constexpr double kOlderMmaShare = 2.0 / 3;
/// A special function with its scaling and range checks.
static constexpr double kSpecialInstructions = 4;
/// L2 is split in two, and each half keeps its own copy of what all SMs read.
static constexpr double kUsableL2Share = 0.5;
/// The most programs that CUDA launches along the second and third axes.
static constexpr int64_t kMaxOuterGridSize = 65535;

namespace {

class DemandBuilder {
public:
  DemandBuilder(WorkAnalysis &work, const CompileOptions &options, const DeviceDescription &device)
      : work(work), options(options), device(device), threads(kLanes * options.numWarps) {}

  void addPhases(GpuDemand &demand);

  void addDot(DotOp dot, const ComputeWork &compute);
  void addElementwise(const ComputeWork &compute);
  void addCombining(Operation *op);
  void addAccess(const AccessWork &access);

private:
  struct Phase : GpuPhase {
    PerPipe<double> pipeClocks;
    double sharedBytes = 0;
    bool hasDot = false;
  };

  Phase &getPhase(Operation *op);
  double getRate(Pipe pipe) const {
    return device.getUnitPeak(pipe, device.units) / device.clockHz;
  }
  void addTransposition(OpOperand &operand, Phase &phase);

  WorkAnalysis &work;
  const CompileOptions &options;
  const DeviceDescription &device;
  double threads;
  llvm::SmallMapVector<Block *, Phase, 4> phases;
};

/// The part of a dot's result that one warp computes.
struct WarpTile {
  double rows, columns;
};

} // namespace

DemandBuilder::Phase &DemandBuilder::getPhase(Operation *op) {
  return phases[isa<ReduceOp, ScanOp>(op->getParentOp()) ? op->getParentOp()->getBlock()
                                                         : op->getBlock()];
}

/// Whether `value` is computed from the result of an op of type `OpType` in its own block.
template <typename OpType>
static bool comesFrom(Value value) {
  SetVector<Operation *> slice;
  if (Operation *producer = value.getDefiningOp())
    slice.insert(producer);
  for (unsigned next = 0; next < slice.size(); ++next) {
    if (isa<OpType>(slice[next]))
      return true;
    for (Value operand : slice[next]->getOperands())
      if (Operation *producer = operand.getDefiningOp();
          producer && producer->getBlock() == value.getParentBlock())
        slice.insert(producer);
  }
  return false;
}

static WarpTile getWarpTile(DotOp dot, const CompileOptions &options, bool keepsRowsWhole) {
  gpu::DotShape shape(dot.getType().getShape(), dot.getK());
  layout::Bits warpBits = gpu::getAccumulatorLayout(dot, options, keepsRowsWhole).warps().support();
  int64_t rows = shape.batches * shape.rows >> std::popcount(warpBits & ~shape.columnBits());
  int64_t columns = shape.columns >> std::popcount(warpBits & shape.columnBits());
  return {1.0 * std::max(rows, gpu::kFragmentRows), 1.0 * std::max(columns, gpu::kFragmentColumns)};
}

/// `wgmma` transposes only 16-bit operands. Any other that lies across the depth in memory reaches
/// shared memory an element at a time, with lanes that contend for banks.
void DemandBuilder::addTransposition(OpOperand &operand, Phase &phase) {
  unsigned depthAxis = 1 - operand.getOperandNumber();
  for (const AccessWork &load : work.getAccessWork()) {
    if (load.op != operand.get().getDefiningOp() || load.elementBytes == 2 ||
        load.contiguousAxis.value_or(depthAxis) == depthAxis)
      continue;
    phase.accesses += load.elements / threads;
    phase.sharedBytes += load.elements * kVectorBytes;
  }
}

void DemandBuilder::addDot(DotOp dot, const ComputeWork &compute) {
  Phase &phase = getPhase(dot);
  gpu::DotInstruction instruction = gpu::chooseInstruction(dot, options);
  Pipe pipe = instruction != gpu::DotInstruction::Fma ? device.resolve(compute.pipe)
              : compute.pipe == Pipe::TensorF64       ? device.resolve(Pipe::F64)
                                                      : Pipe::F32;
  double elementBytes = getElementBytes(dot.getLhs().getType());
  double depthBytes = dot.getK() * elementBytes;
  phase.hasDot = true;
  phase.barriers = std::max(phase.barriers, 1.0);
  // Operands that are made in this block are written to shared memory first.
  bool isChained = comesFrom<DotOp>(dot.getLhs());
  for (TypedValue<RankedTensorType> operand : {dot.getLhs(), dot.getRhs()})
    if (operand.getParentBlock() == dot->getBlock() && !(isChained && operand == dot.getLhs()))
      phase.sharedBytes += operand.getType().getNumElements() * elementBytes;

  if (!isTensor(pipe)) {
    double products = std::max(compute.operations / 2 / threads, 1.0 * dot.getK());
    double side = std::sqrt(products / dot.getK());
    phase.pipeClocks[pipe] += 2 * products * threads / getRate(pipe);
    phase.instructions += products + 2 * side * depthBytes / kVectorBytes;
    // The threads of a row or a column read the same bytes, which are broadcast.
    phase.sharedBytes += 2 * side * depthBytes * threads / 4;
    return;
  }

  bool hasGroupMma = device.target.computeCapability == 90;
  bool isGroupMma = instruction == gpu::DotInstruction::GroupMma;
  bool feedsDot = llvm::any_of(dot->getBlock()->getOps<DotOp>(), [&](DotOp other) {
    return dot->isBeforeInBlock(other) && comesFrom<DotOp>(other.getLhs());
  });
  auto [rows, columns] = getWarpTile(dot, options, isChained || feedsDot);
  double steps = std::max(depthBytes / gpu::kFragmentDepthBytes, 1.0);
  phase.pipeClocks[pipe] += 2 * rows * columns * dot.getK() * options.numWarps / getRate(pipe) /
                            (hasGroupMma && !isGroupMma ? kOlderMmaShare : 1);
  phase.dependentSteps += steps;

  double lhsBytes = isChained ? 0 : rows * depthBytes, rhsBytes = columns * depthBytes;
  if (isGroupMma) {
    phase.instructions += rows / gpu::kFragmentRows * steps;
    for (OpOperand *operand : {&dot.getLhsMutable(), &dot.getRhsMutable()})
      addTransposition(*operand, phase);
    rhsBytes *= rows / gpu::kFragmentRows / gpu::kWarpsPerGroup;
  } else {
    phase.instructions += rows / gpu::kFragmentRows * columns / gpu::kFragmentColumns * steps +
                          (lhsBytes + rhsBytes) / kWarpVectorBytes;
  }
  phase.sharedBytes += (lhsBytes + rhsBytes) * options.numWarps;
}

void DemandBuilder::addElementwise(const ComputeWork &compute) {
  Phase &phase = getPhase(compute.op);
  double perThread = std::max(compute.operations / threads, 1.0);
  Pipe pipe = device.resolve(compute.pipe);
  // Only these pipes are slower than issuing. An f64 operation takes the slot of a multiply-add.
  if (pipe == Pipe::Special || pipe == Pipe::F64)
    phase.pipeClocks[pipe] += perThread * threads * (pipe == Pipe::F64 ? 2 : 1) / getRate(pipe);
  phase.instructions += perThread * (compute.pipe == Pipe::Special ? kSpecialInstructions : 1);
}

/// What a reduction or a scan costs beyond its arithmetic: exchanges between lanes and warps.
void DemandBuilder::addCombining(Operation *op) {
  Phase &phase = getPhase(op);
  ArrayRef<int64_t> shape = getShape(op->getOperand(0).getType());
  unsigned axis = isa<ReduceOp>(op) ? cast<ReduceOp>(op).getAxis() : cast<ScanOp>(op).getAxis();
  double length = shape[axis], rows = ShapedType::getNumElements(shape) / length;

  // The last axis is spread over threads first, four elements at a time; a dot's row, over four.
  double inner = ShapedType::getNumElements(shape.drop_front(axis + 1));
  double sharers =
      comesFrom<DotOp>(op->getOperand(0))
          ? 4
          : std::clamp(std::min(length / (inner > 1 ? 1 : 4), threads * 4 / inner), 1.0, threads);
  double rowsPerThread = std::max(rows * sharers / threads, 1.0);
  double shuffles = std::log2(sharers);
  phase.dependentSteps += shuffles;
  phase.instructions += 2 * shuffles * rowsPerThread * op->getNumOperands();
  phase.sharedBytes += shuffles * rowsPerThread * op->getNumOperands() * threads * 4;
  phase.barriers += sharers > kLanes;
}

void DemandBuilder::addAccess(const AccessWork &access) {
  if (access.executions.expected == 0)
    return;
  Phase &phase = getPhase(access.op);
  double bytes = access.bytes.expected / access.executions.expected;
  // A run that starts inside a sector or a line may reach into one more.
  auto roundUpTo = [&](double unit) {
    double step = std::min<double>(access.alignment, unit);
    return bytes / access.runBytes * (std::ceil(access.runBytes / step) * step + unit - step);
  };
  phase.loadedBytes += access.reads * roundUpTo(kSectorBytes);
  phase.storedBytes += access.writes * roundUpTo(kSectorBytes);
  phase.lines += roundUpTo(kLineBytes) / kLineBytes;
  double vectorBytes = std::min<double>(access.vectorBytes, kVectorBytes);
  double accesses = std::max(access.elements * access.elementBytes / threads / vectorBytes, 1.0);
  phase.accesses += accesses;
  phase.copies += access.reads && vectorBytes >= layout::kWordBytes ? accesses : 0;
  if (access.reads)
    phase.loadDepth =
        std::max(phase.loadDepth, comesFrom<LoadOp>(access.op->getOperand(0)) ? 2 : 1);
}

void DemandBuilder::addPhases(GpuDemand &demand) {
  work.addAllTo(*this);

  double sharedRate = device.memory.front().unitBandwidth / device.clockHz;
  double mostDotClocks = 0, mostMathClocks = 0;
  for (auto &[block, phase] : phases) {
    phase.executions = work.getExecutions(block) / demand.programs;
    phase.sharedClocks = phase.sharedBytes / sharedRate;
    for (Pipe pipe : kAllPipes) {
      double clocks = phase.pipeClocks[pipe];
      bool isDot = pipe <= Pipe::F32;
      (isDot ? phase.dotClocks : phase.mathClocks) += clocks;
      if (double &most = isDot ? mostDotClocks : mostMathClocks; clocks * phase.executions > most) {
        most = clocks * phase.executions;
        (isDot ? demand.dotPipe : demand.mathPipe) = pipe;
      }
    }
    if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp())) {
      auto asked = loop->getAttrOfType<IntegerAttr>("ridge.num_stages");
      int stages = asked ? asked.getInt() : phase.hasDot ? options.numStages : 1;
      phase.stagesAhead = std::max(stages - 1, 1);
    }
    demand.sharedBytes += phase.sharedBytes * phase.executions * demand.programs;
    demand.l2Bytes += (phase.loadedBytes + phase.storedBytes) * phase.executions * demand.programs;
    demand.phases.push_back(phase);
  }
}

/// The plan counts values as packed, but each load narrower than a register holds a whole one while
/// it is in flight. Where rows start inside a word, no compiler can merge neighbours, and each load
/// is charged one more for its address.
static int getNarrowLoadRegisters(const WorkAnalysis &work, int numWarps) {
  llvm::SmallDenseMap<Block *, double> registers;
  double most = 0;
  for (const AccessWork &access : work.getAccessWork()) {
    if (!access.reads || access.vectorBytes >= layout::kWordBytes)
      continue;
    double loads = access.elements * access.elementBytes / (kLanes * numWarps * access.vectorBytes);
    double &held = registers[access.op->getBlock()];
    held += loads * (access.alignment < layout::kWordBytes ? 2 : 1);
    most = std::max(most, held);
  }
  return most;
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

GpuDemand getGpuDemand(WorkAnalysis &work, const CompileOptions &options,
                       const gpu::ResourcePlan &plan, const DeviceDescription &device) {
  GpuDemand demand = {.programs = 1.0 * work.getCounts().programs, .numWarps = options.numWarps};
  int registers = plan.registers + getNarrowLoadRegisters(work, options.numWarps);
  demand.registers = std::min(registers, getRegisterLimit(device.sm, options.numWarps));
  demand.spilledRegisters = registers - demand.registers;
  demand.carveout = 1.0 * plan.sharedBytes / device.sm.sharedBytes;
  demand.occupancy =
      computeOccupancy(device.sm, options.numWarps, demand.registers, plan.sharedBytes);
  demand.shortfall =
      findShortfall(device.sm, work.getLaunch().grid, options.numWarps, plan.sharedBytes);
  DemandBuilder(work, options, device).addPhases(demand);
  for (const AccessWork &access : work.getAccessWork())
    demand.requestedBytes +=
        access.bytes.expected *
        (access.reads * plan.readersPerElement.lookup_or(access.op->getLoc(), 1) + access.writes);

  const Footprint &all = work.getFootprint(work.getCounts().programs);
  double capacity = device.findLevel("l2")->capacity;
  double wave =
      std::min(demand.programs, 1.0 * device.units * std::max(demand.occupancy.programs, 1));
  demand.dramBytes = getFetchedBytes(work, capacity * kUsableL2Share, wave) + all.written.expected;
  demand.residentShare = std::clamp(
      (1 - work.getCounts().uniqueBytes.expected / capacity) / (1 - kUsableL2Share), 0.0, 1.0);
  return demand;
}

} // namespace ridge::autotune
