#include "lib/emulator/machine/Barrier.h"

#include "lib/emulator/machine/Block.h"

namespace ridge::emulator {

LaneMask Barrier::arrive(Warp &warp, LaneMask lanes, const Arrival &arrival) {
  LaneMask fresh = lanes & ~meeting.waiting[warp.index] & ~released[warp.index];
  // A warp that runs ahead of the meeting that it has signalled belongs to the next one.
  if (fresh & meeting.arrived[warp.index]) {
    warp.stall(lanes, "a barrier at which it has already arrived");
    return 0;
  }
  if (fresh && arrival.isAligned &&
      !warp.gather(lanes, kAllLanes, "the rest of its warp at a divergent barrier"))
    return 0;
  if (fresh)
    enter(warp, fresh, arrival);
  if (meeting.first && isComplete(warp.block))
    open(warp.block);

  LaneMask passing = arrival.waits ? lanes & released[warp.index] : lanes;
  released[warp.index] &= ~passing;
  if (lanes != passing)
    warp.stall(lanes & ~passing, "other threads at a barrier");
  return passing;
}

void Barrier::enter(Warp &warp, LaneMask lanes, const Arrival &arrival) {
  Site site = warp.site(firstLane(lanes));
  const Reporter &reporter = warp.block.reporter;
  if (!meeting.first) {
    meeting.first = site;
    meeting.terms = arrival;
  }
  auto fault = [&](const char *message) {
    reporter.fault(
        site, message,
        Note{meeting.first->pc, reporter.nameThread(meeting.first->thread) + " arrived here"});
  };
  unsigned everyone = warp.block.warps.size() * kWarpSize;
  if (arrival.numThreads.value_or(everyone) != meeting.terms.numThreads.value_or(everyone))
    fault("threads disagree on how many take part in a barrier");
  if (!arrival.numThreads && arrival.isAligned && meeting.terms.isAligned &&
      site.pc != meeting.first->pc)
    fault("divergent barrier: the threads of a block reach different barrier instructions");

  meeting.arrived[warp.index] |= lanes;
  meeting.waiting[warp.index] |= arrival.waits ? lanes : 0;
  meeting.votes.numTrue += std::popcount(lanes & arrival.votes);
  meeting.votes.numCast += std::popcount(lanes);
  if (arrival.numThreads || meeting.terms.numThreads)
    warp.block.ordering.release(warp.id, lanes, meeting.knowledge);
}

bool Barrier::isComplete(const Block &block) const {
  // The hardware counts whole warps.
  unsigned numArrived = 0, numLive = 0;
  for (const Warp &warp : block.warps) {
    LaneMask arrived = meeting.arrived[warp.index];
    numArrived += arrived && (warp.liveLanes() & ~arrived) == 0 ? kWarpSize : 0;
    numLive += warp.liveLanes() || arrived ? kWarpSize : 0;
  }
  return numArrived >= meeting.terms.numThreads.value_or(numLive);
}

/// A barrier does not wait for threads that returned early. But a thread that went on to store
/// from the code that follows the barrier did not return early: it went around it.
void Barrier::checkNobodySkipped(const Block &block) const {
  const Warp &waiter = block.warps[meeting.first->thread / kWarpSize % block.warps.size()];
  const Stack &stack = waiter.stacks[meeting.first->thread % kWarpSize];
  Pc barrier = stack.frames.empty() ? meeting.first->pc : stack.frames.front().caller;
  for (const Warp &warp : block.warps)
    for (unsigned lane : EachLane{~warp.liveLanes()})
      if (warp.state.lastStore[lane] > barrier)
        block.reporter.fault(
            *meeting.first, "divergent barrier: only some threads of the block reach it",
            Note{warp.state.lastStore[lane],
                 block.reporter.nameThread(warp.thread(lane)) + " went around it and ran this"});
}

void Barrier::open(Block &block) {
  bool isWholeBlock = !meeting.terms.numThreads;
  if (isWholeBlock && meeting.terms.isAligned && block.plan.checksOrdering)
    checkNobodySkipped(block);
  if (isWholeBlock)
    block.ordering.syncBlock(block.rank);
  uint32_t waiters = 0;
  for (const Warp &warp : block.warps)
    waiters |= uint32_t{meeting.waiting[warp.index] != 0} << warp.index;
  if (block.programOrder &&
      meeting.terms.numThreads.value_or(block.numThreads()) >= block.numThreads())
    block.programOrder->reset(block.warps.size());
  else if (block.programOrder && std::popcount(waiters) >= int{kWarpsPerGroup})
    block.programOrder->meet(waiters);
  for (Warp &warp : block.warps) {
    if (isWholeBlock)
      warp.state.lastStore = {};
    if (!meeting.waiting[warp.index])
      continue;
    if (!isWholeBlock)
      block.ordering.acquire(warp.id, meeting.waiting[warp.index], meeting.knowledge);
    released[warp.index] |= meeting.waiting[warp.index];
    results[warp.index] = meeting.votes;
  }
  meeting = {};
}

} // namespace ridge::emulator
