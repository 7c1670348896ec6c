#include "autotune/roofline/CpuEstimate.h"

#include "autotune/roofline/CpuMemory.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/KernelPlan.h"

using namespace mlir;

namespace ridge::autotune {

/// One load in a micro-kernel.
static constexpr double kLoadClocks = 0.6;
/// Padding skips most work, but spreads tiles out and throws prefetching off.
static constexpr double kPaddingCost = 0.05;
/// The share of elementwise padding that takes time although it is skipped.
static constexpr double kSkippedShare = 0.01;
/// Threads never run at one speed, least of all on a shared host, so the last program ends late.
static constexpr double kStragglerShare = 0.15;

namespace {

/// Adds up the clocks of all programs, as if one thread ran them.
class CpuEstimator {
public:
  CpuEstimator(CpuWork &planned, const CompileOptions &options, const DeviceDescription &device,
               CacheState caches)
      : work(planned.get()), scale(planned.getScale()), device(device), costs(device.cpuCosts),
        plan(work.getKernel(), options), machine(plan.machine), programs(work.getCounts().programs),
        threads(std::min<double>(programs, device.units)), phases(work, plan.schedule),
        memory(planned, plan, device, caches, phases) {}

  Estimate run();

  void addDot(DotOp dot, const ComputeWork &compute);
  void addElementwise(const ComputeWork &compute);
  void addCombining(Operation *op);
  void addAccess(const AccessWork &access);

private:
  void addThinDot(DotOp dot, const cpu::ThinDot &thin, double executions, double rows, double depth,
                  double fmaClocks);
  void addTransposition(Value tile);
  void addHistogram(cpu::HistogramOp histogram);
  void addUpdate(const AccessWork &update);
  void addMisses(const AccessWork &access);
  void addNests(Block *block);
  double getVectors(double elements, Type type) const;
  /// The part of an axis that is computed: all of it, unless the plan knows where its padding
  /// starts.
  Extent getExtent(Value tile, unsigned axis);
  /// The same for all axes, in the mean.
  double getElements(Value tile);
  /// How much of that `step` visits. A store's nest ends with its rows, and one that reduces rows
  /// skips what its loads mask off.
  double getVisitedShare(const cpu::ScheduleStep &step, Value tile);
  /// Of the largest tile, without the padding that the back end never touches.
  double getUsedBytes(Value tile);
  double getFmaClocks(Pipe pipe, unsigned elementBytes) const;
  double getBandClocks(const cpu::DotBlocking &blocking, double width, double fmaClocks) const;
  /// The share of a dot's executions that find the right operand still packed.
  double getKeptShare(DotOp dot);
  /// Of a load whose block runs.
  const AccessWork &getAccess(LoadOp load) const;

  /// Notes a tile that a dot writes to the arena and reads back, in each of its executions.
  void addWrittenAndRead(DotOp dot, double bytes, double usedBytes);
  void addScratchTraffic();
  double getBusiestThreadShare() const;

  WorkAnalysis &work;
  double scale;
  const DeviceDescription &device;
  const CpuCosts &costs;
  cpu::KernelPlan plan;
  const cpu::Machine &machine;
  double programs, threads;

  CpuPhases phases;
  CpuMemory memory;
  Pipe dotPipe = Pipe::F32;
  /// The largest result of a dot over its mean.
  double dotUnevenness = 1;
  struct Scratch {
    double bytes = 0;
    llvm::SmallMapVector<Operation *, double, 4> movedBytes;
  };
  llvm::SmallMapVector<Block *, Scratch, 4> scratch;
  /// Loads that a dot reads where they lie, and those that are prefetched long before their use.
  llvm::SmallPtrSet<Operation *, 4> readInPlace, fetchedAhead;
};

} // namespace

/// Narrow types are widened to 32 bits, and a short row takes a whole vector.
double CpuEstimator::getVectors(double elements, Type type) const {
  int64_t row = 1;
  for (int64_t size : getShape(type))
    row = size > 1 ? size : row;
  return elements / std::min(row, machine.lanes(std::max(getElementBytes(type), 4U)));
}

Extent CpuEstimator::getExtent(Value tile, unsigned axis) {
  return plan.padding.get(tile)[axis] ? work.getExtent(tile, axis)
                                      : Extent{1.0 * getShape(tile.getType())[axis]};
}

double CpuEstimator::getElements(Value tile) {
  double elements = 1;
  for (unsigned axis = 0; axis < getShape(tile.getType()).size(); ++axis)
    elements *= getExtent(tile, axis).mean();
  return elements;
}

double CpuEstimator::getFmaClocks(Pipe pipe, unsigned elementBytes) const {
  return 2 * machine.lanes(elementBytes) * device.clockHz / device.getUnitPeak(pipe, threads);
}

/// One step of the depth, for one band of rows that is `width` wide.
double CpuEstimator::getBandClocks(const cpu::DotBlocking &blocking, double width,
                                   double fmaClocks) const {
  // Blocks of half the width, and half again, finish a ragged row.
  double left = std::ceil(width / blocking.lanes - 1e-6), clocks = 0;
  for (int64_t vectors = blocking.vectors; vectors > 0; vectors /= 2) {
    double blocks = std::floor(left / vectors);
    clocks += blocks * std::max(blocking.rows * vectors * fmaClocks,
                                (blocking.rows + vectors) * kLoadClocks);
    left -= blocks * vectors;
  }
  return clocks;
}

/// Each band evaluates the right operand as it lies, and nothing is packed.
void CpuEstimator::addThinDot(DotOp dot, const cpu::ThinDot &thin, double executions, double rows,
                              double depth, double fmaClocks) {
  cpu::DotBlocking blocking(dot, machine);
  double columns = getExtent(dot, 1).mean();
  const auto *band = llvm::lower_bound(thin.bands, rows);
  double height = band == thin.bands.end() ? thin.repeatedBand : *band;
  double bands = executions * std::ceil(rows / height), vectors = depth * columns / blocking.lanes;
  CpuPhase &phase = phases[dot];
  double clocks = bands * vectors * std::max(height * fmaClocks, kLoadClocks * 2);
  phase.arithmetic += clocks;
  // Only the first band fetches the operand.
  phase.unhidden += clocks * (1 - executions / bands);
  // A streamed dot adds up the lanes of its sums only after its loop.
  double rowEnds =
      thin.loop ? bands / executions * work.getExecutions(thin.loop->getBlock()) : bands;
  phase.issue += bands * costs.blockClocks +
                 rowEnds * height * costs.rowClocks * (blocking.isRhsTransposed ? columns : depth);
  if (thin.loop)
    phase.issue += bands * columns * costs.rowClocks;
  if (blocking.isRhsTransposed) {
    // Every few columns read all of the left operand again.
    double bytes = height * depth * getElementBytes(dot.getLhs().getType());
    memory.addReuse(dot, bands * bytes * columns / cpu::ThinDot::kStreams,
                    bytes * (bands / executions) * (bands / rowEnds), 0);
  }
}

double CpuEstimator::getKeptShare(DotOp dot) {
  const cpu::KeptOperand *kept = plan.fastPaths.getKeptOperand(dot);
  if (!kept)
    return 0;
  // So many programs in a row load the same tiles, of which the first packs them.
  double own = work.getDistinctBytes(kept->load, 1);
  int64_t alike = 1;
  while (2 * alike * threads <= programs && work.getDistinctBytes(kept->load, 2 * alike) <= own)
    alike *= 2;
  double iterations = work.getExecutions(dot->getBlock()) / programs;
  return (1 - 1.0 / alike) * std::min(kept->slots / iterations, 1.0);
}

void CpuEstimator::addDot(DotOp dot, const ComputeWork &compute) {
  cpu::DotBlocking blocking(dot, machine);
  unsigned bytes = std::max(getElementBytes(dot.getType()), 4U), rank = dot.getType().getRank();
  Extent rows = getExtent(dot, rank - 2), columns = getExtent(dot, rank - 1);
  double executions = compute.executions.expected * dot.getBatch();
  double results = rows.mean() * columns.mean();
  if (results == 0 || executions == 0)
    return;
  double depth = work.getExtent(dot.getLhs(), rank - 1).mean();
  auto isLoaded = [](Value operand, int axis) { return cpu::findSourceLoad(operand, axis); };
  if (!isLoaded(dot.getLhs(), 0) || !isLoaded(dot.getRhs(), 0))
    depth = dot.getK();

  dotPipe = device.resolve(compute.pipe);
  double fmaClocks = getFmaClocks(dotPipe, bytes);
  double meanRows = rows.mean();
  if (std::optional<cpu::ThinDot> thin = plan.fastPaths.getThinDot(dot)) {
    if (thin->isAlways || rows.longest() <= thin->maxRows) {
      if (int axis = 0; LoadOp rhs = cpu::findSourceLoad(dot.getRhs(), axis))
        readInPlace.insert(rhs);
      return addThinDot(dot, *thin, executions, meanRows, depth, fmaClocks);
    }
    // Only what is left over of a matrix, or of an expert's tokens, may be thin.
    double share = 1 - work.getUsefulShare(dot, 0, thin->maxRows);
    double few = std::min(rows.raggedLength, (thin->maxRows + 1) / 2.0);
    if (share > 0 && share < 1 && few > 0) {
      addThinDot(dot, *thin, executions * share, few, depth, fmaClocks);
      meanRows = (meanRows - share * few) / (1 - share);
      results = meanRows * columns.mean();
      executions *= 1 - share;
    }
  }
  double band = std::lerp(getBandClocks(blocking, columns.raggedLength, fmaClocks),
                          getBandClocks(blocking, columns.length, fmaClocks), columns.fullShare);
  double clocks = executions * meanRows / blocking.rows * band * depth / blocking.productsPerStep;
  CpuPhase &phase = phases[dot];
  phase.arithmetic += clocks;
  phase.issue += clocks * kPaddingCost * std::log2(rows.length * columns.length / results) / 2;
  phase.issue +=
      executions * (meanRows * costs.rowClocks + results / blocking.lanes * costs.accessClocks +
                    std::ceil(meanRows / blocking.rows) *
                        std::ceil(columns.mean() / blocking.columns()) * costs.blockClocks);

  double tileRows = rows.longest(), tileColumns = columns.longest();
  double tileDepth = work.getExtent(dot.getLhs(), rank - 1).longest();
  dotUnevenness = std::max(dotUnevenness, tileRows * tileColumns / (rows.mean() * columns.mean()));
  // No nest sees such sums, but each iteration reads and writes them all.
  if (cpu::accumulatesInLoop(dot))
    addWrittenAndRead(dot, tileRows * tileColumns * bytes, dot.getBatch() * results * bytes);
  double rhsBytes = dot.getBatch() * depth * columns.mean() * bytes;
  double rereadBytes = rhsBytes * executions / dot.getBatch() * std::ceil(meanRows / blocking.rows);
  for (Value operand : {dot.getLhs(), dot.getRhs()})
    if (int axis = 0; LoadOp load = cpu::findSourceLoad(operand, axis))
      fetchedAhead.insert(load);
  // The next tile is prefetched into L2. Where that cannot hold both, the micro-kernels wait.
  if (int axis = 0; LoadOp rhs = cpu::findSourceLoad(dot.getRhs(), axis)) {
    double both = tileDepth * tileColumns * (bytes + getElementBytes(rhs.getType()));
    phase.stalls += memory.getWaitForEvicted(getAccess(rhs), both);
  }
  if (LoadOp rhs = plan.fastPaths.getRhsInPlace(dot)) {
    readInPlace.insert(rhs);
    memory.addRereads(getAccess(rhs), rereadBytes);
  } else {
    double packedBytes = tileDepth * tileColumns * bytes;
    addWrittenAndRead(dot, packedBytes, rhsBytes);
    double packed = executions * (1 - getKeptShare(dot)) * depth * columns.mean() / blocking.lanes;
    phase.issue += packed * costs.packClocks;
    if (blocking.isRhsTransposed)
      phase.issue += packed / blocking.productsPerStep * costs.transposedAccessClocks;
    // Every band reads it all. The second level keeps up with that, but no later one does.
    memory.addReuse(dot, rereadBytes, packedBytes, 1);
  }
  if (LoadOp lhs = plan.fastPaths.getLhsInPlace(dot))
    readInPlace.insert(lhs);
  else
    addWrittenAndRead(dot, std::min<double>(tileRows, blocking.stripRows) * tileDepth * bytes,
                      dot.getBatch() * meanRows * depth * bytes);
}

double CpuEstimator::getVisitedShare(const cpu::ScheduleStep &step, Value tile) {
  ArrayRef<int64_t> shape = getShape(tile.getType());
  if (shape.empty())
    return 1;
  unsigned axis = cpu::getVectorAxis(shape);
  double length = 0;
  if (auto store = dyn_cast<StoreOp>(step.op);
      store && getShape(store.getValue().getType()) == shape)
    length = getExtent(store.getValue(), axis).mean();
  for (Value load : step.loads)
    if (!step.reductions.empty() && getShape(load.getType()) == shape)
      length = std::max(length, work.getExtent(load, axis).mean());
  return length > 0 ? std::min(length / getExtent(tile, axis).mean(), 1.0) : 1;
}

void CpuEstimator::addElementwise(const ComputeWork &compute) {
  Operation *parent = compute.op->getParentOp();
  Value tile = isa<ReduceOp, ScanOp>(parent) ? parent->getOperand(0) : compute.op->getResult(0);
  double share = getElements(tile) * getVisitedShare(*phases.find(compute.op), tile) /
                 ShapedType::getNumElements(getShape(tile.getType()));
  double elements = compute.issued().expected * std::lerp(share, 1.0, kSkippedShare);
  phases[compute.op].arithmetic +=
      getVectors(elements, tile.getType()) *
      (compute.pipe == Pipe::Special ? costs.specialClocks : costs.plainClocks);
}

double CpuEstimator::getUsedBytes(Value tile) {
  double bytes = getElementBytes(tile.getType());
  for (unsigned axis = 0; axis < getShape(tile.getType()).size(); ++axis)
    bytes *= getExtent(tile, axis).longest();
  return bytes;
}

/// Counts what the planned loop nests of `block` move through the caches: the stored tiles that
/// they read and write, and the loads that more than one of them repeats. `addDot` counts a dot's
/// own.
void CpuEstimator::addNests(Block *block) {
  double executions = work.getExecutions(block);
  Operation *parent = block->getParentOp();
  if (executions == 0 || isa<ReduceOp, ScanOp>(parent))
    return;
  if (isa<LoopLikeOpInterface>(parent) && block->getParent() == &parent->getRegions().back())
    phases[block->getTerminator()].issue += executions * costs.iterationClocks;

  DenseSet<int64_t> buffers;
  DenseMap<Value, int> earlierLoads;
  for (const cpu::ScheduleStep &step : plan.schedule.getSteps(*block)) {
    std::optional<cpu::DirectOutput> direct = plan.fastPaths.getDirectOutput(step.op);
    if (isa<DotOp>(step.op) || isa<scf::SCFDialect>(step.op->getDialect()) ||
        (direct && !direct->strips))
      continue;
    auto visit = [&](Value tile, bool takesRoom) {
      double bytes = getUsedBytes(tile) * getVisitedShare(step, tile);
      scratch[block].bytes += takesRoom ? bytes : 0;
      scratch[block].movedBytes[step.op] += bytes * executions;
    };
    auto visitStored = [&](Value tile) {
      visit(tile, buffers.insert(plan.arena.buffers.at(tile).offset).second);
    };
    if (cpu::isTransposition(step.op))
      addTransposition(step.op->getResult(0));
    if (auto histogram = dyn_cast<cpu::HistogramOp>(step.op)) {
      addHistogram(histogram);
      // The loaded tile and its copy in the arena both pass through the cache.
      visit(histogram.getSource(), /*takesRoom=*/true);
      visit(histogram.getSource(), /*takesRoom=*/true);
    }
    for (const cpu::PrefetchPlan::Prefetch &prefetch : plan.prefetches.get(step.op)) {
      if (prefetch.target == cpu::PrefetchTarget::NextProgram)
        fetchedAhead.insert(prefetch.load);
      // The next tile takes room too, and must be fetched again if there is none.
      if (prefetch.target == cpu::PrefetchTarget::NextTile && prefetch.firstShare == 0)
        visit(prefetch.load->getResult(0), /*takesRoom=*/true);
    }
    for (const cpu::TileRef &tile : step.reads)
      visitStored(tile.value);
    llvm::for_each(step.getWrites(), visitStored);
    for (Value load : step.loads)
      if (int earlier = earlierLoads[load]++)
        visit(load, earlier == 1);
  }
}

void CpuEstimator::addCombining(Operation *op) {
  auto source = cast<RankedTensorType>(op->getOperand(0).getType());
  double executions = work.getExecutions(op->getBlock());
  // Only along the last axis must the lanes of a vector be combined.
  unsigned axis = isa<ReduceOp>(op) ? cast<ReduceOp>(op).getAxis() : cast<ScanOp>(op).getAxis();
  bool crossesLanes = ShapedType::getNumElements(source.getShape().drop_front(axis + 1)) == 1;
  double rows = crossesLanes ? 1.0 * source.getNumElements() / source.getDimSize(axis) : 0;
  phases[op].issue += executions * (costs.reductionClocks + rows * costs.rowReductionClocks);
}

static bool isMatrix(Type tile) {
  return llvm::count_if(getShape(tile), [](int64_t side) { return side > 1; }) > 1;
}

void CpuEstimator::addMisses(const AccessWork &access) {
  bool isAhead = fetchedAhead.contains(access.op);
  bool hasGatheredRows = access.isGathered && access.pitchBytes == 0 && !isAhead;
  double runs = access.bytes.expected / access.runBytes, clocks = 0;
  if (access.reads && !isAhead && isMatrix(Access::of(access.op)->type))
    clocks = access.executions.expected *
             (hasGatheredRows ? costs.gatheredTileClocks : costs.tileClocks);
  // A tile that is one run most likely continues the one before it.
  if (hasGatheredRows && access.contiguousAxis)
    clocks += runs * costs.gatheredRunClocks;
  else if (access.elements > 1 && (access.pitchBytes != 0 || !access.contiguousAxis))
    clocks += runs * (access.writes ? costs.storeRunClocks : costs.loadRunClocks);
  phases[access.op].stalls += clocks * memory.getFarShare(access);
  if (access.writes && access.pitchBytes != 0)
    phases[access.op].stalls += memory.getWaitForRows(access);
}

/// What an update takes beside a plain load and store, unless it goes to a private copy.
void CpuEstimator::addUpdate(const AccessWork &update) {
  auto isCopied = [&](const auto &entry) { return llvm::is_contained(entry.second, update.op); };
  if (llvm::any_of(plan.copies.updates, isCopied) &&
      work.getDistinctBytes(update.op, work.getCounts().programs) <= cpu::CopyPlan::kMaxBytes)
    return;
  double locks =
      update.contiguousAxis ? update.bytes.expected / update.runBytes : update.executions.expected;
  phases[update.op].issue += locks * costs.atomicClocks;
  phases[update.op].stalls += memory.getWaitForOthers(update);
}

void CpuEstimator::addAccess(const AccessWork &access) {
  addMisses(access);
  if (readInPlace.contains(access.op))
    return;

  double elements = access.bytes.expected / access.elementBytes;
  if (auto store = dyn_cast<StoreOp>(access.op); store && cpu::getUpdateKind(store)) {
    addUpdate(access);
    elements *= 2;
  }
  CpuPhase &phase = phases[access.op];
  if (bool isAtomic = access.reads && access.writes; isAtomic || !access.contiguousAxis) {
    phase.issue += elements * (isAtomic ? costs.atomicClocks : costs.accessClocks);
    return;
  }
  Type type = Access::of(access.op)->type;
  double rows = std::max(access.bytes.expected / access.runBytes,
                         elements / getShape(type)[*access.contiguousAxis]);
  phase.issue += getVectors(elements, type) * costs.accessClocks + rows * costs.rowClocks;
}

/// The loop that counts comes after the nest that loads, and so belongs to another phase.
void CpuEstimator::addHistogram(cpu::HistogramOp histogram) {
  // Each element takes a load and an increment, and each bin is cleared and added up.
  RankedTensorType bins = histogram.getType();
  double accesses = 2 * histogram.getSource().getType().getNumElements() +
                    3 * getVectors(bins.getNumElements(), bins);
  Block *block = histogram->getBlock();
  phases[block->getTerminator()].issue += work.getExecutions(block) * accesses * costs.accessClocks;
}

void CpuEstimator::addTransposition(Value tile) {
  double elements = work.getExecutions(tile.getParentBlock()) * getElements(tile);
  phases[tile.getDefiningOp()].issue +=
      getVectors(elements, tile.getType()) * costs.transposedAccessClocks;
}

const AccessWork &CpuEstimator::getAccess(LoadOp load) const {
  return *llvm::find_if(work.getAccessWork(),
                        [&](const AccessWork &access) { return access.op == load; });
}

void CpuEstimator::addWrittenAndRead(DotOp dot, double bytes, double usedBytes) {
  Scratch &tiles = scratch[dot->getBlock()];
  tiles.bytes += bytes;
  tiles.movedBytes[dot] += 2 * usedBytes * work.getExecutions(dot->getBlock());
}

void CpuEstimator::addScratchTraffic() {
  for (const Scratch &tiles : llvm::make_second_range(scratch)) {
    for (auto [op, bytes] : tiles.movedBytes) {
      phases[op].issue += bytes / (machine.vectorBits / 8.0) * costs.accessClocks;
      memory.addReuse(op, bytes, tiles.bytes, 0);
    }
  }
}

double CpuEstimator::getBusiestThreadShare() const {
  // The first program has no ragged edge, and where iterations vary, the heaviest has twice the
  // mean.
  const Footprint &first = work.getFootprint(1),
                  &all = work.getFootprint(work.getCounts().programs);
  double requested = all.loaded + all.stored;
  bool isUniform = llvm::all_of(work.getComputeWork(), std::mem_fn(&ComputeWork::isUniform));
  double unevenness =
      std::max(dotUnevenness * (isUniform ? 1 : 2),
               requested > 0 ? (first.loaded + first.stored) * programs / requested : 1);
  double heaviest = std::min(unevenness / programs, 1.0);
  double waiting = heaviest * (1 - 1 / threads);
  double inWaves = std::ceil(programs / device.units) / programs;
  // Once the unequal programs lack half of one in all, the threads end at unrelated times.
  double disorder = std::min(2 * programs * (1 - 1 / unevenness), 1.0);
  return std::max(inWaves + waiting * kStragglerShare, 1 / threads + waiting * disorder / 2);
}

Estimate CpuEstimator::run() {
  work.getKernel().walk([&](Block *block) { addNests(block); });
  work.addAllTo(*this);
  addScratchTraffic();
  phases[work.getKernel().front().getTerminator()].issue += programs * costs.programClocks;

  double perClock = scale * getBusiestThreadShare() / device.clockHz;
  CpuPhase total = phases.getTotal();
  std::vector<Estimate::Term> terms = {{"launch", device.launchSeconds},
                                       {toString(dotPipe).str(), total.arithmetic * perClock},
                                       {"issue", total.issue * perClock},
                                       {"latency", total.stalls * perClock}};
  for (auto [level, clocks] : llvm::zip_equal(device.memory, memory.getLevelClocks()))
    terms.push_back({level.name, clocks * perClock});
  double norm = 1 / std::log2(2 - std::min(costs.hiddenShare, 0.99));
  double clocks = phases.getClocks({norm, costs.queueClocks});
  return Estimate::of(device.launchSeconds + clocks * perClock, std::move(terms));
}

Estimate estimateOnCpu(CpuWork &work, const CompileOptions &options,
                       const DeviceDescription &device, CacheState caches) {
  return CpuEstimator(work, options, device, caches).run();
}

} // namespace ridge::autotune
