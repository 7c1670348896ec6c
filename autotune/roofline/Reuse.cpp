#include "autotune/roofline/Reuse.h"

namespace ridge::autotune {

/// The footprint of the first 2^`exponent` programs. Using only powers of two lets every cache size
/// and occupancy reuse the same few computed footprints.
static const Footprint &getFootprintAt(WorkAnalysis &work, int exponent) {
  return work.getFootprint(int64_t{1} << exponent);
}

static double getSize(const Footprint &footprint, Cache cache) {
  return footprint.read.expected + footprint.written.expected * cache.writtenShare;
}

/// The share of the bytes loaded that are new, as the run of programs doubles from 2^`exponent`.
static double getMarginalShare(WorkAnalysis &work, int exponent) {
  Footprint before = exponent < 0 ? Footprint() : getFootprintAt(work, exponent);
  const Footprint &after = getFootprintAt(work, exponent + 1);
  double loaded = after.loaded - before.loaded;
  return loaded > 0 ? (after.read.expected - before.read.expected) / loaded : 0;
}

/// The share of the bytes loaded that a cache, which cannot hold them all, misses.
static double getMissedShare(WorkAnalysis &work, Cache cache) {
  double capacity = cache.capacity;
  int fitting = -1, exceeding = llvm::Log2_64_Ceil(work.getCounts().programs);
  while (exceeding - fitting > 1) {
    int middle = std::midpoint(fitting, exceeding);
    (getSize(getFootprintAt(work, middle), cache) <= capacity ? fitting : exceeding) = middle;
  }
  // Real caches only approximate LRU, so hits fall off gradually as the footprint nears the
  // capacity.
  double size = getSize(getFootprintAt(work, std::max(fitting, 0)), cache);
  if (fitting < 0)
    return std::lerp(getMarginalShare(work, -1), 1.0, std::min(size / capacity - 1, 1.0));
  return std::lerp(getMarginalShare(work, fitting), getMarginalShare(work, fitting - 1),
                   std::max(2 * size / capacity - 1, 0.0));
}

/// The distinct share of the bytes that `programs` programs load.
static double getWaveShare(WorkAnalysis &work, double programs) {
  auto getShare = [&](int exponent) {
    const Footprint &wave = getFootprintAt(work, exponent);
    return wave.loaded > 0 ? wave.read.expected / wave.loaded : 1;
  };
  double exponent = std::log2(programs), below = std::floor(exponent);
  return std::lerp(getShare(below), getShare(below + 1), exponent - below);
}

double getFetchedBytes(WorkAnalysis &work, Cache cache, double together) {
  const Footprint &all = work.getFootprint(work.getCounts().programs);
  if (all.loaded <= all.read.expected || getSize(all, cache) <= cache.capacity)
    return all.read.expected;
  double share = getMissedShare(work, cache);
  if (together >= 1)
    share = std::min(share, getWaveShare(work, together));
  return std::clamp(share * all.loaded, all.read.expected, all.loaded);
}

} // namespace ridge::autotune
