#pragma once

#include "lib/emulator/Lanes.h"

#include <vector>

namespace ridge::emulator {

/// The asynchronous operations that the lanes of a warp have issued and not yet waited for. Each
/// lane commits and waits for its own, and nothing completes before a wait needs it to.
template <typename Operation>
class CommitGroups {
public:
  void issue(unsigned lane, Operation operation) {
    inFlight.push_back({lane, numCommitted[lane], issued++, std::move(operation)});
  }

  void commit(LaneMask lanes) {
    for (unsigned lane : EachLane{lanes})
      ++numCommitted[lane];
  }

  /// Calls `complete` on the operations of all but each lane's `numKept` latest groups.
  template <typename Complete>
  void wait(LaneMask lanes, uint64_t numKept, Complete complete) {
    retire(lanes, complete,
           [&](const Entry &entry) { return numCommitted[entry.lane] - entry.group > numKept; });
  }

  template <typename Visit>
  void forEachInFlight(LaneMask lanes, Visit visit) {
    for (Entry &entry : inFlight)
      if (lanes & laneBit(entry.lane))
        visit(entry.operation);
  }

  uint64_t numIssued() const { return issued; }

  /// The same for the lanes' share of the first `count` operations, committed or not.
  template <typename Complete>
  void waitForFirst(LaneMask lanes, uint64_t count, Complete complete) {
    retire(lanes, complete, [&](const Entry &entry) { return entry.serial < count; });
  }

private:
  struct Entry {
    unsigned lane;
    uint64_t group, serial;
    Operation operation;
  };

  template <typename Complete, typename IsDue>
  void retire(LaneMask lanes, Complete complete, IsDue isDue) {
    std::erase_if(inFlight, [&](const Entry &entry) {
      if (!(lanes & laneBit(entry.lane)) || !isDue(entry))
        return false;
      complete(entry.operation);
      return true;
    });
  }

  std::vector<Entry> inFlight;
  std::array<uint64_t, kWarpSize> numCommitted = {};
  uint64_t issued = 0;
};

} // namespace ridge::emulator
