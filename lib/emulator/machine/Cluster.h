#pragma once

#include "lib/emulator/machine/Block.h"

namespace ridge::emulator {

/// The barrier of `barrier.cluster`, at which a thread arrives first and waits later.
class ClusterBarrier {
public:
  void arrive(Warp &warp, LaneMask lanes);
  /// Stalls the lanes until all threads of the cluster that have not exited have arrived.
  void wait(Warp &warp, LaneMask lanes);

private:
  void openIfComplete(const Cluster &cluster);

  /// By `Warp::id`: the lanes that have arrived at this meeting, and those that have yet to wait
  /// for the last one.
  std::map<unsigned, LaneMask> arrived, released;
  Knowledge arriving, completed;
};

/// The machine that one host thread runs clusters on, one after another. Their blocks take turns,
/// and have one order over all their accesses. Without clusters, each block is one.
class Cluster {
public:
  explicit Cluster(const LaunchPlan &plan);
  Cluster(const Cluster &) = delete;
  Cluster &operator=(const Cluster &) = delete;

  /// Runs a cluster to its end, or until `isCancelled` says so. Throws `KernelFault`.
  void run(Dim3 id, llvm::function_ref<bool()> isCancelled);

  /// Whether nothing can move unless `mbarrier.try_wait` gives up, which it then does.
  bool areWaitsTimingOut() const { return isTimingOut; }
  /// Called when an mbarrier changes, since the waits may then have been worth it.
  void noteMbarrierProgress() { numTimeouts = 0; }

  /// The block of this rank, for an access by the lane. Faults unless there is one, and it is
  /// running throughout the access however the blocks are scheduled.
  Block &reach(const Warp &warp, unsigned lane, unsigned rank);
  /// The same for each block that `mask` has a bit for.
  llvm::SmallVector<Block *, 4> reachAll(const Warp &warp, unsigned lane, uint32_t mask);

  Ordering ordering;
  ClusterBarrier barrier;
  /// By rank.
  std::deque<Block> blocks;

private:
  [[noreturn]] void reportDeadlock() const;

  bool isTimingOut = false;
  unsigned numTimeouts = 0;
};

} // namespace ridge::emulator
