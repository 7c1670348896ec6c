#include "lib/emulator/machine/Mbarrier.h"

namespace ridge::emulator {

void Mbarrier::expectBytes(int64_t bytes) {
  pendingBytes += bytes;
  endPhaseIfDue();
}

uint64_t Mbarrier::arrive(Warp &warp, unsigned lane, int64_t count, int64_t expectedBytes,
                          bool drops) {
  if (count > pendingArrivals)
    settle();
  if (count > pendingArrivals)
    warp.fault(lane, "more arrivals at an mbarrier than its phase expects");
  follow(warp, lane);
  pendingArrivals -= count;
  expectedArrivals -= drops ? count : 0;
  uint64_t arrivalPhase = numPhases;
  expectBytes(expectedBytes);
  return arrivalPhase;
}

void Mbarrier::settle() {
  int64_t arrivals = pendingArrivals, bytes = pendingBytes;
  size_t numNeeded = 0;
  for (; numNeeded < signals.size() && (arrivals || bytes); ++numNeeded) {
    arrivals -= signals[numNeeded].arrivals;
    bytes -= signals[numNeeded].bytes;
  }
  if (arrivals || bytes)
    return;
  for (; numNeeded; --numNeeded, signals.pop_front())
    signals.front().complete(agent);
  ordering.releaseAgent(agent, arriving);
  pendingArrivals = pendingBytes = 0;
  endPhaseIfDue();
}

void Mbarrier::endPhaseIfDue() {
  if (pendingArrivals || pendingBytes)
    return;
  ++numPhases;
  pendingArrivals = expectedArrivals;
  completed = arriving;
}

} // namespace ridge::emulator
