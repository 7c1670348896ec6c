// The happens-before relation among the threads of one cluster.
//
// One clock ticks at every synchronisation, and each access is stamped with it. An access by agent
// `a` at time `t` happens before a thread's next step if
//   1. the thread is `a`, or
//   2. `t < epoch`: the cluster is one block, which has met at a barrier since, or
//   3. `t < seen[a]` in the thread's vector clock, which warp barriers, named barriers, mbarriers
//      and releasing atomics pass on.
// Lanes are separate threads: running in step orders nothing. The agents are the threads, then one
// for each mbarrier, which stands for the copies that complete on it.

#pragma once

#include "lib/emulator/Lanes.h"

#include <memory>
#include <vector>

namespace ridge::emulator {

using Time = uint64_t;

/// What a thread, or a barrier on its behalf, knows of the past.
struct Knowledge {
  /// By agent; missing entries are 0.
  std::vector<Time> seen;
  /// The same bounds as they stood at the latest proxy fences that it knows of.
  std::vector<Time> fenced;
  Time fencedEpoch = 0;

  void join(const Knowledge &other);
};

class Ordering {
public:
  void reset(unsigned numBlocks, unsigned threadsPerBlock);

  Time now() const { return clock; }
  /// A time that no earlier access has.
  Time tick() { return ++clock; }
  Time epoch() const { return lastBlockBarrier; }
  unsigned addAgent() { return numAgents++; }
  bool isThread(unsigned agent) const { return agent < knowledge.size(); }

  bool precedes(unsigned agent, Time time, unsigned thread) const {
    return agent == thread || time < lastBlockBarrier ||
           isBelow(time, knowledge[thread]->seen, agent);
  }
  /// Whether anything that the block of this rank has done happens before the thread's next step.
  bool knowsOfBlock(unsigned thread, unsigned rank) const;
  /// Whether a proxy fence lies between an access and the thread's next step.
  bool isFenced(unsigned agent, Time time, unsigned thread) const {
    return time < knowledge[thread]->fencedEpoch || isBelow(time, knowledge[thread]->fenced, agent);
  }

  /// Adds all that the lanes have done or know of to `channel`.
  void release(unsigned warp, LaneMask lanes, Knowledge &channel);
  void releaseAgent(unsigned agent, Knowledge &channel);
  void acquire(unsigned warp, LaneMask lanes, const Knowledge &channel);

  void syncLanes(unsigned warp, LaneMask lanes);
  void syncBlock(unsigned rank);
  void fenceProxy(unsigned warp, LaneMask lanes);

private:
  static bool isBelow(Time time, const std::vector<Time> &bounds, unsigned agent) {
    return agent < bounds.size() && time < bounds[agent];
  }
  /// Replaces what the lanes know by a changed copy.
  template <typename Change>
  void update(unsigned warp, LaneMask lanes, Change change);

  Time clock = 0, lastBlockBarrier = 0;
  unsigned numAgents = 0, blockThreads = 0;
  /// By thread. Threads that synchronised together share one.
  std::vector<std::shared_ptr<const Knowledge>> knowledge;
  bool doThreadsDiffer = false;
};

} // namespace ridge::emulator
