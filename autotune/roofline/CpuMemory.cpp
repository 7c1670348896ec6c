#include "autotune/roofline/CpuMemory.h"

#include "autotune/roofline/Reuse.h"
#include "lib/analysis/PointerOrigins.h"

using namespace mlir;

namespace ridge::autotune {

/// How many lines with the same low address bits a cache can hold.
static constexpr double kCacheWays = 16;
/// How many rows the processor's prefetcher follows from one tile to the next, and how many times
/// its share of the bandwidth a core waits for a line of any other.
static constexpr double kFollowedRows = 32, kUnfollowedWait = 2;
/// The share of a cache that tiles can fill before they start to evict one another.
static constexpr double kUsableCacheShare = 0.6;

std::vector<Traffic> getCpuTraffic(WorkAnalysis &work, const DeviceDescription &device,
                                   double cachedWrites) {
  const Footprint &all = work.getFootprint(work.getCounts().programs);
  std::vector<Traffic> traffic = {{device.memory.front().name, all.loaded + all.stored}};
  for (auto [nearer, level] : llvm::zip(device.memory, llvm::drop_begin(device.memory))) {
    // Threads work on distant runs of programs, so they share the room but little of the data.
    double capacity = nearer.capacity / std::min<double>(device.units, work.getCounts().programs);
    if (nearer.isPrivate)
      capacity = nearer.capacity / device.units;
    double bytes = getFetchedBytes(work, {capacity, cachedWrites}) + all.written.expected;
    traffic.push_back({level.name, std::min(traffic.back().bytes, bytes)});
  }
  return traffic;
}

/// How much of a set of `bytes` that is used over and over a cache fails to keep.
static double getSpilledShare(double bytes, double capacity) {
  return std::clamp((bytes / capacity - kUsableCacheShare) / kUsableCacheShare / 2, 0.0, 1.0);
}

CpuMemory::CpuMemory(CpuWork &planned, const cpu::KernelPlan &plan, const DeviceDescription &device,
                     CacheState caches, CpuPhases &phases)
    : work(planned.get()), scale(planned.getScale()),
      threads(std::min<double>(work.getCounts().programs, device.units)), plan(plan),
      device(device), phases(phases), levelClocks(device.memory.size()) {
  addAccesses(caches);
}

/// A level's bandwidth is that of updates in place, and counts their reads and writes.
static double getReadShare(const MemoryLevel &level) {
  return level.readBandwidth > 0 ? level.readBandwidth / level.bandwidth : 1;
}

double CpuMemory::getReadClocks(size_t index) const {
  const MemoryLevel &level = device.memory[index];
  return device.clockHz / getReadShare(level) /
         std::min(level.unitBandwidth, level.bandwidth / threads);
}

bool CpuMemory::isNonTemporal(const AccessWork &access) const {
  auto store = dyn_cast<StoreOp>(access.op);
  return store && plan.fastPaths.mayBeNonTemporal(store) &&
         access.alignment >= cpu::getNonTemporalAlignment(store) &&
         access.bytes.expected * scale >= plan.machine.uncachedBytes;
}

/// A store must first fetch its cache line, unless a load does or it is non-temporal.
double CpuMemory::getStoreClocks(const AccessWork &access, size_t level) const {
  if (isNonTemporal(access))
    return getReadClocks(level);
  llvm::SmallBitVector origins = getOrigins(Access::of(access.op)->base);
  bool isLoaded = llvm::any_of(work.getAccessWork(), [&](const AccessWork &other) {
    return other.reads && getOrigins(Access::of(other.op)->base).anyCommon(origins);
  });
  double writeBack = std::max(2 * getReadShare(device.memory[level]) - 1, 0.0);
  return getReadClocks(level) * (writeBack + !isLoaded);
}

/// Memory moves whole cache lines, of which a short row of a matrix uses only a part.
static double getLineFactor(const AccessWork &access) {
  if (access.pitchBytes <= cpu::kCacheLineBytes)
    return 1;
  int64_t alignment = std::min(access.alignment, cpu::kCacheLineBytes);
  return 1.0 * (llvm::alignTo(access.runBytes, alignment) + cpu::kCacheLineBytes - alignment) /
         access.runBytes;
}

void CpuMemory::occupy(Operation *op, size_t level, double clocks) {
  phases[op].memory += clocks;
  levelClocks[level] += clocks;
}

CpuMemory::Shares CpuMemory::getLoadShares() {
  Shares shares;
  for (const AccessWork &access : work.getAccessWork())
    if (access.reads)
      shares[access.op] = work.getDistinctBytes(access.op, work.getCounts().programs);
  double total = llvm::sum_of(llvm::make_second_range(shares));
  for (double &share : llvm::make_second_range(shares))
    share = total > 0 ? share / total : 0;
  for (const AccessWork &access : work.getAccessWork())
    if (access.reads)
      shares[access.op] *= getLineFactor(access);
  return shares;
}

CpuMemory::Shares CpuMemory::moveToPrefetches(const Shares &loads) const {
  Shares shares = loads;
  work.getKernel().walk([&](Operation *op) {
    for (const cpu::PrefetchPlan::Prefetch &prefetch : plan.prefetches.get(op)) {
      double part = loads.lookup(prefetch.load) * prefetch.numShares / cpu::PrefetchPlan::kShares;
      shares[op] += part;
      shares[prefetch.load] -= part;
    }
  });
  return shares;
}

void CpuMemory::addAccesses(CacheState caches) {
  const Footprint &all = work.getFootprint(work.getCounts().programs);
  double cachedWrites = 1;
  for (const AccessWork &access : work.getAccessWork())
    cachedWrites -= isNonTemporal(access) ? access.bytes.expected / all.stored : 0;
  std::vector<Traffic> traffic = getCpuTraffic(work, device, cachedWrites);
  double unique = work.getCounts().uniqueBytes.expected, written = all.written.expected;
  // The bytes that are read from each level or a further one, and the share of the writes that
  // reach it. A warm cache that holds all the data has fetched none of it.
  std::vector<double> read(traffic.size() + 1), reached(traffic.size() + 1);
  for (size_t level = 1; level < traffic.size(); ++level) {
    reached[level] =
        caches == CacheState::Cold ? 1 : getSpilledShare(unique, device.memory[level - 1].capacity);
    read[level] =
        std::max(traffic[level].bytes - written - (1 - reached[level]) * all.read.expected, 0.0);
  }

  Shares loads = getLoadShares(), fetchers = moveToPrefetches(loads);
  for (size_t level = 1; level < traffic.size(); ++level) {
    double fetched = std::max(read[level] - read[level + 1], 0.0);
    double stored = written * std::max(reached[level] - reached[level + 1], 0.0);
    for (auto [op, share] : fetchers)
      occupy(op, level, share * fetched * getReadClocks(level));
    for (const AccessWork &access : work.getAccessWork()) {
      double own = access.writes && stored > 0
                       ? stored * access.bytes.expected / all.stored * getLineFactor(access)
                       : 0;
      occupy(access.op, level, own > 0 ? own * getStoreClocks(access, level) : 0);
      if (device.memory[level].isPrivate)
        continue;
      double bytes = std::max(own, loads.lookup(access.op) * fetched) / getLineFactor(access);
      double nearness = getReadClocks(level) / getReadClocks(traffic.size() - 1);
      far[access.op].bytes += bytes * nearness * nearness;
      far[access.op].clocks += bytes * getReadClocks(level);
    }
  }
}

void CpuMemory::addReuse(Operation *op, double bytes, double setBytes, size_t level) {
  auto getSpilled = [&](size_t from) {
    return from + 1 < device.memory.size() ? getSpilledShare(setBytes, getCapacity(from)) : 0;
  };
  for (size_t next = level + 1; next < device.memory.size(); ++next)
    occupy(op, next,
           bytes * std::max(getSpilled(next - 1) - getSpilled(next), 0.0) * getReadClocks(next));
}

void CpuMemory::addRereads(const AccessWork &load, double bytes) {
  double runs = 1.0 * load.elements * load.elementBytes / load.runBytes;
  double period = load.pitchBytes & -load.pitchBytes;
  for (size_t level = 0; level + 1 < device.memory.size(); ++level) {
    // Rows a power of two apart compete for the same few sets, and so use up the room between them.
    double room =
        std::max<double>(load.runBytes, std::min(period, getCapacity(level) / kCacheWays));
    if (device.memory[level].isPrivate)
      occupy(load.op, level + 1,
             bytes * getSpilledShare(runs * room, getCapacity(level)) *
                 (getReadClocks(level + 1) - (level > 0 ? getReadClocks(level) : 0)));
  }
}

double CpuMemory::getWaitForOthers(const AccessWork &update) const {
  double distinct = work.getDistinctBytes(update.op, work.getCounts().programs);
  return std::max(update.bytes.expected - distinct, 0.0) * (1 - 1 / threads) *
         getReadClocks(device.memory.size() - 1);
}

double CpuMemory::getWaitForRows(const AccessWork &store) const {
  double followed = kFollowedRows * store.runBytes * store.executions.expected;
  return followed < store.bytes.expected
             ? kUnfollowedWait * far.lookup(store.op).clocks * (1 - followed / store.bytes.expected)
             : 0;
}

double CpuMemory::getFarShare(const AccessWork &access) const {
  return access.bytes.expected > 0 ? far.lookup(access.op).bytes / access.bytes.expected : 0;
}

double CpuMemory::getWaitForEvicted(const AccessWork &load, double setBytes) const {
  size_t numPrivate = llvm::count_if(device.memory, std::mem_fn(&MemoryLevel::isPrivate));
  return numPrivate > 0
             ? far.lookup(load.op).clocks * getSpilledShare(setBytes, getCapacity(numPrivate - 1))
             : 0;
}

} // namespace ridge::autotune
