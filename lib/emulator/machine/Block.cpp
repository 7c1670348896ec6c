#include "lib/emulator/machine/Block.h"

#include "llvm/ADT/DenseSet.h"

namespace ridge::emulator {

/// A block whose waits fail this often in a row, with nothing else to run, is deadlocked.
static constexpr unsigned kMaxTimeouts = 512;

Block::Block(const LaunchPlan &plan)
    : plan(plan), place(plan.shape), reporter(plan.kernel, place),
      shared(plan.kernel.staticSharedBytes + place.dynamicSharedBytes, plan.checksOrdering,
             ordering, reporter),
      tallies(plan.kernel.code.size()) {
  for (unsigned index = 0; index * kWarpSize < numThreads(); ++index)
    warps.emplace_back(*this, index);
  if (plan.checksProgramOrder)
    programOrder.emplace(plan.kernel, plan.variables, reporter);
}

void Block::reset() {
  ordering.reset(warps.size() * kWarpSize);
  if (programOrder)
    programOrder->reset(warps.size());
  shared.reset();
  tensorMemory.reset();
  for (Warp &warp : warps)
    warp.reset();
  warpgroups.assign(warps.size() / kWarpsPerGroup, {});
  barriers = {};
  mbarriers.clear();
  published.clear();
  spareRegisters = 0;
  isTimingOut = false;
  numTimeouts = 0;
}

void Block::run(Dim3 id, llvm::function_ref<bool()> isCancelled) {
  place.blockId = id;
  reset();
  if (plan.monitor)
    monitored.emplace(*plan.monitor,
                      id[0] + place.gridSize[0] * (id[1] + int64_t{place.gridSize[1]} * id[2]));
  while (llvm::any_of(warps, [](const Warp &warp) { return warp.liveLanes() != 0; })) {
    if (isCancelled())
      return;
    bool hasMoved = false;
    for (Warp &warp : warps)
      hasMoved |= warp.takeTurn();
    if (!hasMoved && ++numTimeouts > kMaxTimeouts)
      reportDeadlock();
    isTimingOut = !hasMoved;
  }
  if (tensorMemory)
    tensorMemory->checkFreed();
}

std::optional<LaunchMonitor::Recorder> Block::record(Pc pc) {
  if (!monitored)
    return std::nullopt;
  return std::optional<LaunchMonitor::Recorder>(std::in_place, *monitored, plan.accesses[pc]);
}

void Block::reportDeadlock() const {
  std::optional<Site> first;
  std::string message;
  std::vector<Note> notes;
  llvm::DenseSet<Pc> listed;
  for (const Warp &warp : warps) {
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
  reporter.fault(*first, message, notes);
}

} // namespace ridge::emulator
