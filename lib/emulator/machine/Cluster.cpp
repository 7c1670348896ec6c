#include "lib/emulator/machine/Cluster.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {

/// A cluster whose waits fail this often in a row, with nothing else to run, is deadlocked.
static constexpr unsigned kMaxTimeouts = 512;

void ClusterBarrier::arrive(Warp &warp, LaneMask lanes) {
  if (LaneMask again = lanes & (arrived[warp.id] | released[warp.id]))
    warp.fault(firstLane(again), "a thread arrives at the cluster's barrier again before its wait");
  arrived[warp.id] |= lanes;
  warp.block.ordering.release(warp.id, lanes, arriving);
}

void ClusterBarrier::wait(Warp &warp, LaneMask lanes) {
  if (lanes & ~released[warp.id])
    openIfComplete(warp.block.cluster);
  LaneMask passing = lanes & released[warp.id];
  released[warp.id] &= ~passing;
  warp.block.ordering.acquire(warp.id, passing, completed);
  if (lanes != passing)
    warp.stall(lanes & ~passing, "other threads at the cluster's barrier");
}

void ClusterBarrier::openIfComplete(const Cluster &cluster) {
  for (const Block &block : cluster.blocks)
    for (const Warp &warp : block.warps)
      if (warp.liveLanes() & ~arrived[warp.id])
        return;
  released = std::exchange(arrived, {});
  completed = arriving;
}

Cluster::Cluster(const LaunchPlan &plan) {
  for (unsigned rank = 0; rank < volumeOf(plan.shape.clusterSize); ++rank)
    blocks.emplace_back(plan, *this, rank);
}

void Cluster::run(Dim3 id, llvm::function_ref<bool()> isCancelled) {
  ordering.reset(blocks.size(), blocks.front().warps.size() * kWarpSize);
  barrier = {};
  isTimingOut = false;
  numTimeouts = 0;
  for (Block &block : blocks)
    block.start(id);
  while (!llvm::all_of(blocks, std::mem_fn(&Block::hasExited))) {
    if (isCancelled())
      return;
    bool hasMoved = false;
    for (Block &block : blocks)
      hasMoved |= block.takeTurn();
    if (!hasMoved && ++numTimeouts > kMaxTimeouts)
      reportDeadlock();
    isTimingOut = !hasMoved;
  }
}

Block &Cluster::reach(const Warp &warp, unsigned lane, unsigned rank) {
  if (rank >= blocks.size())
    warp.fault(lane,
               llvm::formatv("a cluster of {0} has no block of rank {1}", blocks.size(), rank));
  if (rank != warp.block.rank)
    blocks[rank].admit(warp.site(lane));
  return blocks[rank];
}

llvm::SmallVector<Block *, 4> Cluster::reachAll(const Warp &warp, unsigned lane, uint32_t mask) {
  llvm::SmallVector<Block *, 4> reached;
  for (unsigned rank : EachLane{mask})
    reached.push_back(&reach(warp, lane, rank));
  return reached;
}

void Cluster::reportDeadlock() const {
  std::optional<Site> first;
  std::string message;
  std::vector<Note> notes;
  const Reporter &reporter = llvm::find_if_not(blocks, std::mem_fn(&Block::hasExited))->reporter;
  for (const Block &block : blocks) {
    llvm::DenseSet<Pc> listed;
    for (const Warp &warp : block.warps) {
      for (unsigned lane : EachLane{warp.liveLanes()}) {
        auto [pc, reason] = warp.waitOf(lane);
        if (!listed.insert(pc).second)
          continue;
        if (first) {
          notes.push_back({pc, reporter.nameThread(warp.thread(lane)) + " waits for " + reason});
          continue;
        }
        first = {pc, warp.thread(lane)};
        message = std::string("deadlock: no thread can go on, and this one waits for ") + reason;
      }
    }
  }
  reporter.fault(*first, message, notes);
}

} // namespace ridge::emulator
