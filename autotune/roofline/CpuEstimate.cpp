#include "autotune/roofline/CpuEstimate.h"

#include "autotune/roofline/Reuse.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/KernelPlan.h"

using namespace mlir;

namespace ridge::autotune {

/// In a micro-kernel: from one multiply-add to the next on the same sum, and one load.
static constexpr double kFmaLatencyClocks = 4, kLoadClocks = 0.6;
/// How many lines with the same low address bits a cache can hold.
static constexpr double kCacheWays = 16;
/// Padding skips most work, but spreads tiles out and throws prefetching off.
static constexpr double kPaddingCost = 0.05;
/// The share of elementwise padding that takes time although it is skipped.
static constexpr double kSkippedShare = 0.01;
/// The share of a cache that tiles can fill before they start to evict one another.
static constexpr double kUsableCacheShare = 0.6;
/// Threads never run at one speed, least of all on a shared host, so the last program ends late.
static constexpr double kStragglerShare = 0.15;

std::vector<Traffic> getCpuTraffic(WorkAnalysis &work, const DeviceDescription &device) {
  const Footprint &all = work.getFootprint(work.getCounts().programs);
  std::vector<Traffic> traffic = {{device.memory.front().name, all.loaded + all.stored}};
  for (auto [nearer, level] : llvm::zip(device.memory, llvm::drop_begin(device.memory))) {
    // Threads work on distant runs of programs, so they share the room but little of the data.
    double capacity = nearer.capacity / std::min<double>(device.units, work.getCounts().programs);
    if (nearer.isPrivate)
      capacity = nearer.capacity / device.units;
    double bytes = getFetchedBytes(work, capacity) + all.written.expected;
    traffic.push_back({level.name, std::min(traffic.back().bytes, bytes)});
  }
  return traffic;
}

/// How much of a set of `bytes` that is used over and over a cache fails to keep.
static double getSpilledShare(double bytes, double capacity) {
  return std::clamp((bytes / capacity - kUsableCacheShare) / kUsableCacheShare / 2, 0.0, 1.0);
}

namespace {

/// Adds up the clocks of all programs, as if one thread ran them.
class CpuEstimator {
public:
  CpuEstimator(CpuWork &planned, const CompileOptions &options, const DeviceDescription &device)
      : work(planned.get()), scale(planned.getScale()), device(device), costs(device.cpuCosts),
        plan(work.getKernel(), options), machine(plan.machine), programs(work.getCounts().programs),
        threads(std::min<double>(programs, device.units)) {}

  Estimate run(CacheState caches);

  void addDot(DotOp dot, const ComputeWork &compute);
  void addElementwise(const ComputeWork &compute);
  void addCombining(Operation *op);
  void addAccess(const AccessWork &access);

private:
  void addThinDot(DotOp dot, const cpu::ThinDot &thin, double executions, double rows, double depth,
                  double fmaClocks);
  void addTransposition(Value tile);
  void addNests(Block *block);
  double getVectors(double elements, Type type) const;
  /// The part of an axis that is computed: all of it, unless the plan knows where its padding
  /// starts.
  Extent getExtent(Value tile, unsigned axis);
  /// The same for all axes, in the mean.
  double getElements(Value tile);
  /// Of the largest tile, without the padding that the back end never touches.
  double getUsedBytes(Value tile);
  double getFmaClocks(Pipe pipe, unsigned elementBytes) const;
  double getBandClocks(const cpu::DotBlocking &blocking, double width, double fmaClocks) const;
  /// Notes a tile that a dot writes to the arena and reads back, in each run of `block`.
  void addWrittenAndRead(Block *block, double bytes, double usedBytes);
  void addScratchTraffic();
  /// Notes `bytes` of reads that `level` serves only as far as it can keep a set of `setBytes`.
  void refetch(double bytes, double setBytes, size_t level);

  /// Notes that `bytes` are read again from the tiles of `load`, which stay in global memory.
  void reread(LoadOp op, double bytes);
  double getBusiestThreadShare() const;

  WorkAnalysis &work;
  double scale;
  const DeviceDescription &device;
  const CpuCosts &costs;
  cpu::KernelPlan plan;
  const cpu::Machine &machine;
  double programs, threads;

  double dotClocks = 0, mathClocks = 0, accessClocks = 0, overheadClocks = 0, missClocks = 0;
  Pipe dotPipe = Pipe::F32;
  /// The largest result of a dot over its mean.
  double dotUnevenness = 1;
  /// The bytes that each memory level serves.
  std::vector<double> served;
  /// The share of the requested bytes that the private caches lack.
  double farShare = 0;
  struct Scratch {
    double bytes = 0, movedBytes = 0;
  };
  llvm::SmallMapVector<Block *, Scratch, 4> scratch;
  llvm::SmallPtrSet<Operation *, 4> readInPlace;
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
  auto getStep = [&](double vectors) {
    return std::max({blocking.rows * vectors * fmaClocks, (blocking.rows + vectors) * kLoadClocks,
                     kFmaLatencyClocks});
  };
  // Single vectors finish a ragged row.
  double vectors = std::ceil(width / blocking.lanes - 1e-6);
  double blocks = std::floor(vectors / blocking.vectors);
  return blocks * getStep(blocking.vectors) + (vectors - blocks * blocking.vectors) * getStep(1);
}

/// Each band evaluates the right operand as it lies, and nothing is packed.
void CpuEstimator::addThinDot(DotOp dot, const cpu::ThinDot &thin, double executions, double rows,
                              double depth, double fmaClocks) {
  cpu::DotBlocking blocking(dot, machine);
  double columns = getExtent(dot, 1).mean();
  const auto *band = llvm::lower_bound(thin.bands, rows);
  double height = band == thin.bands.end() ? thin.repeatedBand : *band;
  double bands = executions * std::ceil(rows / height), vectors = depth * columns / blocking.lanes;
  dotClocks += bands * vectors * std::max(height * fmaClocks, kLoadClocks * 2);
  // A streamed dot adds up the lanes of its sums only after its loop.
  double rowEnds =
      thin.loop ? bands / executions * work.getExecutions(thin.loop->getBlock()) : bands;
  overheadClocks += bands * costs.blockClocks + rowEnds * height * costs.rowClocks *
                                                    (blocking.isRhsTransposed ? columns : depth);
  if (thin.loop)
    overheadClocks += bands * columns * costs.rowClocks;
  if (blocking.isRhsTransposed) {
    // Every few columns read all of the left operand again.
    double bytes = height * depth * getElementBytes(dot.getLhs().getType());
    refetch(bands * bytes * columns / cpu::ThinDot::kStreams,
            bytes * (bands / executions) * (bands / rowEnds), 0);
  }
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
  dotClocks += clocks;
  overheadClocks += clocks * kPaddingCost * std::log2(rows.length * columns.length / results) / 2;
  overheadClocks +=
      executions * (meanRows * costs.rowClocks + results / blocking.lanes * costs.accessClocks +
                    std::ceil(meanRows / blocking.rows) *
                        std::ceil(columns.mean() / blocking.columns()) * costs.blockClocks);

  Block *block = dot->getBlock();
  double tileRows = rows.longest(), tileColumns = columns.longest();
  double tileDepth = work.getExtent(dot.getLhs(), rank - 1).longest();
  dotUnevenness = std::max(dotUnevenness, tileRows * tileColumns / (rows.mean() * columns.mean()));
  // No nest sees such sums, but each iteration reads and writes them all.
  if (cpu::accumulatesInLoop(dot))
    addWrittenAndRead(block, tileRows * tileColumns * bytes, dot.getBatch() * results * bytes);
  double rhsBytes = dot.getBatch() * depth * columns.mean() * bytes;
  double rereadBytes = rhsBytes * executions / dot.getBatch() * std::ceil(meanRows / blocking.rows);
  if (LoadOp rhs = plan.fastPaths.getRhsInPlace(dot)) {
    readInPlace.insert(rhs);
    reread(rhs, rereadBytes);
  } else {
    double packedBytes = tileDepth * tileColumns * bytes;
    addWrittenAndRead(block, packedBytes, rhsBytes);
    accessClocks += executions * depth * columns.mean() / blocking.lanes * costs.packClocks;
    if (blocking.isRhsTransposed)
      accessClocks += executions * depth * columns.mean() / blocking.lanes /
                      blocking.productsPerStep * costs.transposedAccessClocks;
    // Every band reads it all. The second level keeps up with that, but no later one does.
    refetch(rereadBytes, packedBytes, 1);
  }
  if (LoadOp lhs = plan.fastPaths.getLhsInPlace(dot))
    readInPlace.insert(lhs);
  else
    addWrittenAndRead(block, std::min<double>(tileRows, blocking.stripRows) * tileDepth * bytes,
                      dot.getBatch() * meanRows * depth * bytes);
}

void CpuEstimator::addElementwise(const ComputeWork &compute) {
  Operation *parent = compute.op->getParentOp();
  Value tile = isa<ReduceOp, ScanOp>(parent) ? parent->getOperand(0) : compute.op->getResult(0);
  double share = getElements(tile) / ShapedType::getNumElements(getShape(tile.getType()));
  double elements = compute.issued().expected * std::lerp(share, 1.0, kSkippedShare);
  mathClocks += getVectors(elements, tile.getType()) *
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
    overheadClocks += executions * costs.iterationClocks;

  auto visit = [&](Value tile, bool takesRoom) {
    double bytes = getUsedBytes(tile);
    scratch[block].bytes += takesRoom ? bytes : 0;
    scratch[block].movedBytes += bytes * executions;
  };
  DenseSet<int64_t> buffers;
  auto visitStored = [&](Value tile) {
    visit(tile, buffers.insert(plan.arena.buffers.at(tile).offset).second);
  };
  DenseMap<Value, int> earlierLoads;
  for (const cpu::ScheduleStep &step : plan.schedule.getSteps(*block)) {
    if (isa<DotOp>(step.op) || isa<scf::SCFDialect>(step.op->getDialect()) ||
        plan.fastPaths.getDirectOutput(step.op))
      continue;
    if (cpu::isTransposition(step.op))
      addTransposition(step.op->getResult(0));
    // Each element takes a load and an increment, and each bin is cleared and added up.
    if (auto histogram = dyn_cast<cpu::HistogramOp>(step.op))
      accessClocks += executions * costs.accessClocks *
                      (3 * histogram.getSource().getType().getNumElements() +
                       histogram.getType().getNumElements());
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
  overheadClocks += executions * (costs.reductionClocks + rows * costs.rowReductionClocks);
}

void CpuEstimator::addAccess(const AccessWork &access) {
  double runs = access.bytes.expected / access.runBytes;
  // A tile that is one run most likely continues the one before it.
  if (access.pitchBytes != 0 || !access.contiguousAxis)
    missClocks += farShare * (access.elements > 1 ? runs : 0) *
                  (access.writes ? costs.storeRunClocks : costs.loadRunClocks);
  if (readInPlace.contains(access.op))
    return;

  Type type = Access::of(access.op)->type;
  ArrayRef<int64_t> shape = getShape(type);
  double elements = access.bytes.expected / access.elementBytes;
  // An update, whose result nobody reads, is a plain load and store under a lock.
  auto store = dyn_cast<StoreOp>(access.op);
  bool isUpdate = store && cpu::getUpdateKind(store), isAtomic = access.reads && access.writes;
  if (isUpdate) {
    elements *= 2;
    accessClocks +=
        (access.contiguousAxis ? runs : access.executions.expected) * costs.atomicClocks;
  }
  if (!access.contiguousAxis || isAtomic) {
    accessClocks += elements * (isAtomic ? costs.atomicClocks : costs.accessClocks);
    return;
  }
  accessClocks += getVectors(elements, type) * costs.accessClocks +
                  std::max(runs, elements / shape[*access.contiguousAxis]) * costs.rowClocks;
}

void CpuEstimator::addTransposition(Value tile) {
  double elements = work.getExecutions(tile.getParentBlock()) * getElements(tile);
  accessClocks += getVectors(elements, tile.getType()) * costs.transposedAccessClocks;
}

void CpuEstimator::addWrittenAndRead(Block *block, double bytes, double usedBytes) {
  scratch[block].bytes += bytes;
  scratch[block].movedBytes += 2 * usedBytes * work.getExecutions(block);
}

void CpuEstimator::reread(LoadOp op, double bytes) {
  const AccessWork *found = llvm::find_if(
      work.getAccessWork(), [&](const AccessWork &access) { return access.op == op; });
  if (found == work.getAccessWork().end())
    return;
  const AccessWork &load = *found;
  double runs = 1.0 * load.elements * load.elementBytes / load.runBytes;
  double period = load.pitchBytes & -load.pitchBytes;
  for (auto [nearer, servedBytes] : llvm::zip(device.memory, llvm::drop_begin(served))) {
    // Rows a power of two apart compete for the same few sets, and so use up the room between them.
    double capacity = nearer.capacity / device.units;
    double room = std::max<double>(load.runBytes, std::min(period, capacity / kCacheWays));
    if (nearer.isPrivate)
      servedBytes += bytes * getSpilledShare(runs * room, capacity);
  }
}

void CpuEstimator::refetch(double bytes, double setBytes, size_t level) {
  if (level + 1 < served.size())
    served[level + 1] +=
        bytes * getSpilledShare(setBytes, device.memory[level].capacity / device.units);
}

void CpuEstimator::addScratchTraffic() {
  for (const Scratch &tiles : llvm::make_second_range(scratch)) {
    served.front() += tiles.movedBytes;
    for (size_t level = 0; level < served.size(); ++level)
      refetch(tiles.movedBytes, tiles.bytes, level);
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
  double ragged = 1 / threads + waiting * std::min(unevenness - 1, 0.5);
  return std::max(inWaves, ragged) + waiting * kStragglerShare;
}

Estimate CpuEstimator::run(CacheState caches) {
  std::vector<Traffic> traffic = getCpuTraffic(work, device);
  double unique = work.getCounts().uniqueBytes.expected, farBytes = 0;
  for (auto [index, level] : llvm::enumerate(device.memory)) {
    // A warm cache that holds all the data has fetched none of it.
    double missed = index == 0 || caches == CacheState::Cold
                        ? 1
                        : getSpilledShare(unique, device.memory[index - 1].capacity);
    served.push_back(std::max(traffic[index].bytes - (1 - missed) * unique, 0.0));
    if (!level.isPrivate)
      farBytes = std::max(farBytes, served.back());
  }

  farShare = farBytes > 0 ? farBytes / traffic.front().bytes : 0;
  work.addAllTo(*this);
  work.getKernel().walk([&](Block *block) { addNests(block); });
  addScratchTraffic();
  overheadClocks += programs * costs.programClocks;

  double share = scale * getBusiestThreadShare(), perClock = share / device.clockHz;
  std::vector<Estimate::Term> terms = {
      {"launch", device.launchSeconds},
      {toString(dotPipe).str(), (dotClocks + mathClocks) * perClock},
      {"issue", (accessClocks + overheadClocks) * perClock},
      {"latency", missClocks * perClock}};
  double seconds = 0, outerSeconds = 0;
  for (const Estimate::Term &term : terms)
    seconds += term.seconds;
  for (auto [level, bytes] : llvm::zip(device.memory, served)) {
    double time = bytes * share / std::min(level.unitBandwidth, level.bandwidth / threads);
    terms.push_back({level.name, time});
    (&level == &device.memory.front() ? seconds : outerSeconds) += time;
  }
  // Prefetching hides a part of the outer levels' time, as long as there is work to hide it behind.
  seconds += outerSeconds - std::min(outerSeconds * costs.hiddenShare, seconds);
  return Estimate::of(seconds, std::move(terms));
}

Estimate estimateOnCpu(CpuWork &work, const CompileOptions &options,
                       const DeviceDescription &device, CacheState caches) {
  return CpuEstimator(work, options, device).run(caches);
}

} // namespace ridge::autotune
