#pragma once

#include "lib/emulator/machine/Barrier.h"
#include "lib/emulator/machine/GlobalMemory.h"
#include "lib/emulator/machine/Mbarrier.h"
#include "lib/emulator/machine/ProgramOrder.h"
#include "lib/emulator/machine/TensorMemory.h"
#include "lib/runtime/LaunchMonitor.h"

namespace ridge::emulator {

/// What all blocks of a launch have in common.
struct LaunchPlan {
  const Kernel &kernel;
  /// All but the block's id and the thread.
  ThreadPlace shape;
  std::vector<std::byte> parameters;
  GlobalMemory global;
  bool checksOrdering = true, checksProgramOrder = false;
  llvm::ArrayRef<Span> variables;
  /// Null unless races between blocks are looked for. `accesses` is by instruction.
  LaunchMonitor *monitor = nullptr;
  std::vector<GlobalAccess> accesses;
};

/// What one instruction has done so far. The rest of `Counters` follows from the instruction.
struct Tally {
  uint64_t issues = 0, lanes = 0;
  /// By direction: loaded, then stored.
  std::array<uint64_t, 2> globalBytes = {}, sectors = {}, sharedBytes = {};
  uint64_t bankConflicts = 0;
  /// Of a product whose shape is known only at run time.
  uint64_t tensorFlops = 0;
};

/// Four consecutive warps, which run each wgmma together.
struct Warpgroup {
  /// Shared memory that a wgmma in flight reads, in chunks of 16 bytes.
  struct Read {
    uint64_t commitGroup = 0;
    SharedAccess access;
    std::vector<uint32_t> chunks;
    /// A bit for each warp that still reads it, and when each of the others waited.
    unsigned readers = 0;
    SharedMemory::WaitTimes waits = {};
  };

  /// A bit for each warp that waits at the wgmma at `pc`, and for each that may go on.
  unsigned arrived = 0, released = 0;
  Pc pc = 0;
  std::deque<Read> reads;
};

class Cluster;

/// One block of a cluster. It is used again for each cluster that its host thread runs.
class Block {
public:
  Block(const LaunchPlan &plan, Cluster &cluster, unsigned rank);
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;

  /// Puts every thread at the start of the kernel.
  void start(Dim3 clusterId);
  /// Gives each warp a turn, and returns whether any moved on. Throws `KernelFault`.
  bool takeTurn();
  bool hasExited() const;
  /// Notes an access by a thread of another block, which must lie between start and exit.
  void admit(Site visitor);

  unsigned numThreads() const { return volumeOf(place.blockSize); }

  /// For the accesses to global memory of the instruction at `pc`; nothing unless they are
  /// monitored.
  std::optional<LaunchMonitor::Recorder> record(Pc pc);

  const LaunchPlan &plan;
  Cluster &cluster;
  const unsigned rank;
  ThreadPlace place;
  Reporter reporter;
  Ordering &ordering;
  std::optional<ProgramOrder> programOrder;
  SharedMemory shared;
  /// Made when the block first uses it.
  std::optional<TensorMemory> tensorMemory;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  std::array<Barrier, 16> barriers;
  /// By shared address.
  std::map<uint32_t, Mbarrier> mbarriers;
  /// What releasing atomics have published, by shared address.
  std::map<uint32_t, Knowledge> published;
  /// The pool of `setmaxnreg`, in registers for each thread of one warp.
  int64_t spareRegisters = 0;
  /// By instruction, over all blocks run so far.
  std::vector<Tally> tallies;

private:
  void checkExit() const;

  std::optional<LaunchMonitor::Program> monitored;
  /// The latest access by each thread of another block.
  std::map<unsigned, std::pair<Pc, Time>> visits;
};

} // namespace ridge::emulator
