// The checks for a block that stands for one program of a tile language.
//
// Such a program is sequential, so its release covers the earlier accesses of all its threads, its
// acquire their later ones, and they all agree on a scalar. PTX promises none of that, and the
// compiler has to add barriers. All warps run the same instructions, if only with false guards, so
// each knows by itself what came before an atomic. What is found does not depend on the schedule.

#pragma once

#include "lib/emulator/Module.h"
#include "lib/emulator/machine/Reporter.h"

#include "llvm/ADT/DenseSet.h"

namespace ridge::emulator {

class ProgramOrder {
public:
  /// Accesses to the module's `variables` are the compiler's own, and not the program's.
  ProgramOrder(const Kernel &kernel, llvm::ArrayRef<Span> variables, const Reporter &reporter,
               unsigned firstWarp);

  /// Whether the kernel has anything to check.
  static bool concerns(const Kernel &kernel);

  /// At the start of a block.
  void reset(unsigned numWarps);
  /// The warps of a role, a bit for each, wait for one another at a barrier of their own.
  void meet(uint32_t warps);
  /// A warp comes to an atomic or a fence, which only `lanes` run. There may be none.
  void reach(unsigned warp, Pc pc, LaneMask lanes);
  void noteAccess(Site site, uint64_t address);

private:
  /// Up to two different threads, which is enough to find one that differs from any other.
  struct Witnesses {
    void add(Site site);
    void add(const Witnesses &others);

    llvm::SmallVector<Site, 2> sites;
  };

  /// An atomic instruction, and the accesses that its order has to cover.
  struct Point {
    Witnesses actors, earlier, later;
  };

  /// What a warp has done since the last barrier. Atomics and fences that follow one another and
  /// come from one place in the source make up one operation, which has no order within it.
  struct Trail {
    Witnesses accesses, accessesOfOperation;
    std::optional<Pc> operation, lastAtomic;
    bool isFenced = false;
    llvm::SmallVector<Pc, 2> acquires;
    /// The loads among `decisiveLoads` that it has run.
    llvm::SmallVector<Pc, 2> polls;
  };

  bool areOneOperation(Pc a, Pc b) const;
  void check(const Point &point) const;
  void checkPoll(Site site, uint64_t address);

  const Kernel &kernel;
  llvm::ArrayRef<Span> variables;
  const Reporter &reporter;
  /// The number of the block's first warp in its cluster, by which sites count.
  unsigned firstWarp;
  /// By instruction. Such code makes accesses, but neither orders nor polls for the program.
  std::vector<bool> isPerThread;
  /// The volatile loads whose results reach a branch through registers alone.
  llvm::DenseSet<Pc> decisiveLoads;
  std::vector<Trail> trails;
  std::map<Pc, Point> points;
  /// The first thread to poll an address with a load.
  std::map<std::pair<Pc, uint64_t>, unsigned> pollers;
};

} // namespace ridge::emulator
