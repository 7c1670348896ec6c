#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/CpuPhases.h"
#include "autotune/roofline/CpuWork.h"
#include "lib/cpu/planning/KernelPlan.h"

namespace ridge::autotune {

/// The bytes that each level of a CPU's memory passes to the one before it, for cold caches.
/// `cachedWrites` is the share of the stores that are not non-temporal.
std::vector<Traffic> getCpuTraffic(WorkAnalysis &work, const DeviceDescription &device,
                                   double cachedWrites = 1);

/// Tells a launch's phases how long they need the caches beyond L1, and DRAM.
class CpuMemory {
public:
  /// Adds the traffic of all loads and stores. The arguments must outlive it.
  CpuMemory(CpuWork &work, const cpu::KernelPlan &plan, const DeviceDescription &device,
            CacheState caches, CpuPhases &phases);

  /// Notes that `op` reads or writes `bytes` of a set of `setBytes` that is used over and over.
  /// They cost time as far as they overflow the cache at `level`.
  void addReuse(mlir::Operation *op, double bytes, double setBytes, size_t level);
  /// Notes that `bytes` are read again from the tiles of `load`, which stay in global memory.
  void addRereads(const AccessWork &load, double bytes);

  /// The share of an access's bytes that lie beyond the private caches. Those in a shared cache
  /// count for much less than those in DRAM, since the core hides most of their latency.
  double getFarShare(const AccessWork &access) const;
  /// How long a core waits for `load`, if it prefetches its tiles into a set of `setBytes` and so
  /// evicts them before their use.
  double getWaitForEvicted(const AccessWork &load, double setBytes) const;
  /// How long a core waits for lines that others have updated last. They come as slowly as from
  /// DRAM.
  double getWaitForOthers(const AccessWork &update) const;
  /// How long it waits for the lines of a store with many rows, since no store is prefetched.
  double getWaitForRows(const AccessWork &store) const;
  /// How long each level is busy.
  llvm::ArrayRef<double> getLevelClocks() const { return levelClocks; }

private:
  using Shares = llvm::MapVector<mlir::Operation *, double>;

  void addAccesses(CacheState caches);
  /// How the bytes that come from beyond L1 divide among the loads.
  Shares getLoadShares();
  /// The same among the ops whose nests ask for them first.
  Shares moveToPrefetches(const Shares &loads) const;
  bool isNonTemporal(const AccessWork &access) const;
  /// The clocks for one byte, with all threads at it.
  double getReadClocks(size_t level) const;
  double getStoreClocks(const AccessWork &access, size_t level) const;
  /// Of one thread's part of a cache.
  double getCapacity(size_t level) const { return device.memory[level].capacity / device.units; }
  void occupy(mlir::Operation *op, size_t level, double clocks);

  WorkAnalysis &work;
  double scale, threads;
  const cpu::KernelPlan &plan;
  const DeviceDescription &device;
  CpuPhases &phases;
  std::vector<double> levelClocks;
  /// What each access moves beyond the private caches, as in `getFarShare` and as time.
  struct Far {
    double bytes = 0, clocks = 0;
  };
  llvm::DenseMap<mlir::Operation *, Far> far;
};

} // namespace ridge::autotune
