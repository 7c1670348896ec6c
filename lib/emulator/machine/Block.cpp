#include "lib/emulator/machine/Block.h"

#include "lib/emulator/machine/Cluster.h"

#include "llvm/ADT/Sequence.h"

namespace ridge::emulator {

Block::Block(const LaunchPlan &plan, Cluster &cluster, unsigned rank)
    : plan(plan), cluster(cluster), rank(rank), place(plan.shape), reporter(plan.kernel, place),
      ordering(cluster.ordering), shared(plan.kernel.staticSharedBytes + place.dynamicSharedBytes,
                                         plan.checksOrdering, ordering, reporter),
      tallies(plan.kernel.code.size()) {
  for (unsigned index = 0; index < place.numWarps(); ++index)
    warps.emplace_back(*this, index);
  if (plan.checksProgramOrder)
    programOrder.emplace(plan.kernel, plan.variables, reporter, warps.front().id);
}

void Block::start(Dim3 clusterId) {
  place.moveTo(clusterId, rank);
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
  visits.clear();
  if (auto [x, y, z] = place.blockId; plan.monitor)
    monitored.emplace(*plan.monitor, x + place.gridSize[0] * (y + int64_t{place.gridSize[1]} * z));
}

bool Block::hasExited() const { return llvm::none_of(warps, std::mem_fn(&Warp::liveLanes)); }

bool Block::takeTurn() {
  if (hasExited())
    return false;
  bool hasMoved = false;
  for (Warp &warp : warps)
    hasMoved |= warp.takeTurn();
  if (hasExited())
    checkExit();
  return hasMoved;
}

void Block::admit(Site visitor) {
  if (hasExited())
    reporter.fault(visitor, "access to the shared memory of a block that has exited");
  if (!plan.checksOrdering)
    return;
  if (!visits.contains(visitor.thread) && !ordering.knowsOfBlock(visitor.thread, rank))
    reporter.fault(visitor, "access to a block that may not have started, or set up its mbarriers: "
                            "no barrier of the cluster comes before it");
  visits[visitor.thread] = {visitor.pc, ordering.now()};
}

void Block::checkExit() const {
  if (tensorMemory)
    tensorMemory->checkFreed();
  if (cluster.blocks.size() == 1 || !plan.checksOrdering)
    return;
  auto report = [&](Site visitor) {
    reporter.fault(visitor, "access to the shared memory of a block that may have exited: none of "
                            "its threads waits for this");
  };
  auto threads = llvm::seq(warps.front().thread(0), warps.front().thread(numThreads()));
  for (auto [visitor, visit] : visits)
    if (llvm::none_of(threads, [&](unsigned thread) {
          return ordering.precedes(visitor, visit.second, thread);
        }))
      report({visit.first, visitor});
  for (Site issuer : shared.listInFlight())
    if (visits.contains(issuer.thread))
      report(issuer);
}

std::optional<LaunchMonitor::Recorder> Block::record(Pc pc) {
  if (!monitored)
    return std::nullopt;
  return std::optional<LaunchMonitor::Recorder>(std::in_place, *monitored, plan.accesses[pc]);
}

} // namespace ridge::emulator
