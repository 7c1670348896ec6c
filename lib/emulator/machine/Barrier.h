#pragma once

#include "lib/emulator/machine/Ordering.h"
#include "lib/emulator/machine/Warp.h"

namespace ridge::emulator {

inline constexpr unsigned kMaxWarps = 32;

/// One of a block's sixteen hardware barriers.
class Barrier {
public:
  struct Arrival {
    /// How many threads take part, or with no value all that have not exited.
    std::optional<unsigned> numThreads;
    /// Whether all threads promise to arrive by this one instruction.
    bool isAligned = true;
    bool waits = true;
    /// The lanes whose predicate is true, for `bar.red`.
    LaneMask votes = 0;
  };
  struct Votes {
    unsigned numTrue = 0, numCast = 0;
  };

  /// Returns the lanes that may go on, and stalls the others.
  LaneMask arrive(Warp &warp, LaneMask lanes, const Arrival &arrival);
  /// The votes of the meeting that last released a warp.
  Votes votesFor(const Warp &warp) const { return results[warp.index]; }

private:
  void enter(Warp &warp, LaneMask lanes, const Arrival &arrival);
  bool isComplete(const Block &block) const;
  void checkNobodySkipped(const Block &block) const;
  void open(Block &block);

  /// The meeting in progress.
  struct Meeting {
    std::array<LaneMask, kMaxWarps> arrived = {}, waiting = {};
    /// The first to arrive, and its terms.
    std::optional<Site> first;
    Arrival terms;
    Votes votes;
    Knowledge knowledge;
  } meeting;
  std::array<LaneMask, kMaxWarps> released = {};
  std::array<Votes, kMaxWarps> results;
};

} // namespace ridge::emulator
