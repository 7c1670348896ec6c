#include "autotune/roofline/CpuEstimate.h"

#include "autotune/roofline/Reuse.h"

using namespace mlir;

namespace ridge::autotune {

/// What one thread can keep in the levels up to `level`.
static double getCapacity(const DeviceDescription &device, size_t level) {
  const MemoryLevel &cache = device.memory[level];
  return cache.capacity / device.units;
}

std::vector<Traffic> getCpuTraffic(WorkAnalysis &work, const DeviceDescription &device) {
  const Footprint &all = work.getFootprint(work.getCounts().programs);
  std::vector<Traffic> traffic = {{device.memory.front().name, all.loaded + all.stored}};
  for (size_t level = 1; level < device.memory.size(); ++level) {
    const MemoryLevel &nearer = device.memory[level - 1];
    double capacity = nearer.isPrivate ? getCapacity(device, level - 1) : nearer.capacity;
    traffic.push_back(
        {device.memory[level].name,
         std::min(traffic.back().bytes, getFetchedBytes(work, capacity) + all.written.expected)});
  }
  return traffic;
}

Estimate estimateOnCpu(WorkAnalysis &work, const DeviceDescription &device, CacheState caches) {
  double programs = work.getCounts().programs;
  double share = std::ceil(programs / device.units) / programs;
  double math = 0;
  for (const ComputeWork &compute : work.getComputeWork())
    math += compute.issued().expected * compute.resultShare * (isa<DotOp>(compute.op) ? 1 : 2) /
            device.getUnitPeak(compute.pipe, programs);
  std::vector<Estimate::Term> terms = {{"launch", device.launchSeconds}, {"fp32", math * share}};
  for (auto [level, traffic] : llvm::zip(device.memory, getCpuTraffic(work, device)))
    terms.push_back({level.name, traffic.bytes * share / level.unitBandwidth});
  double seconds = 0;
  for (const Estimate::Term &term : terms)
    seconds += term.seconds;
  return Estimate::of(seconds, std::move(terms));
}

} // namespace ridge::autotune
