#pragma once

#include "lib/emulator/machine/CommitGroups.h"
#include "lib/emulator/machine/WgmmaRegisters.h"

namespace ridge::emulator {

class Block;

/// A thread's calls in progress and their local memory.
struct Stack {
  struct Frame {
    const Function *function = nullptr;
    /// The call instruction, and where its results go.
    Pc caller = 0;
    llvm::ArrayRef<Slot> results;
    size_t outerBytes = 0;
    /// The function's registers in an outer call of it.
    std::vector<uint64_t> savedRegisters;
  };

  std::vector<std::byte> memory;
  std::vector<Frame> frames;
};

/// One lane's part of a `cp.async`.
struct AsyncCopy {
  Site site;
  uint32_t address = 0, bytes = 0;
  /// That of the first mbarrier which is to hear of it.
  std::optional<unsigned> agent;
};

/// Thirty-two threads, each with its own place in the code.
///
/// The lanes with the lowest program counter run together, so lanes that part meet again where
/// their paths join. An instruction that cannot go ahead stalls its lanes, and is tried again when
/// other lanes reach it or the warp gets its next turn.
class Warp {
public:
  Warp(Block &block, unsigned index);

  /// Puts every thread at the start of the kernel.
  void reset();
  /// Runs until all lanes have stalled or exited. Returns whether any of them moved on.
  bool takeTurn();

  LaneValues &operator[](Row row) { return registers[row]; }
  const LaneValues &operator[](Row row) const { return registers[row]; }
  bool test(Predicate predicate, unsigned lane) const {
    return (registers[predicate.row][lane] & 1) != predicate.isNegated;
  }
  LaneMask select(Predicate predicate) const;

  Pc pc() const { return currentPc; }
  /// Threads are numbered through the whole cluster.
  unsigned thread(unsigned lane) const { return id * kWarpSize + lane; }
  Site site(unsigned lane) const { return {currentPc, thread(lane)}; }
  LaneMask liveLanes() const { return live; }
  [[noreturn]] void fault(unsigned lane, const llvm::Twine &message) const;

  /// Lanes that an instruction neither redirects, stalls nor ends go on to the next one.
  void jump(LaneMask lanes, Pc target);
  /// `reason` completes "waits for ..." in the report of a deadlock.
  void stall(LaneMask lanes, const char *reason);
  void exit(LaneMask lanes);
  /// Whether all of `members` that have not exited are among `lanes`; stalls `lanes` if not.
  bool gather(LaneMask lanes, LaneMask members, const char *reason);
  /// The same for an instruction that needs all 32 lanes.
  bool gatherWholeWarp(LaneMask lanes);

  /// Where a stalled lane waits, and for what.
  std::pair<Pc, const char *> waitOf(unsigned lane) const { return {pcs[lane], reasons[lane]}; }

  void call(unsigned lane, const Function &callee, llvm::ArrayRef<Slot> arguments,
            llvm::ArrayRef<Slot> results);
  void returnFromCall(unsigned lane);
  /// The values of a call's operands, one after another.
  llvm::SmallVector<std::byte, 64> readSlots(unsigned lane, llvm::ArrayRef<Slot> slots);
  void writeSlots(unsigned lane, llvm::ArrayRef<Slot> slots, llvm::ArrayRef<std::byte> values);
  /// Where the lane is in the entry itself: the outermost call, if it is in one.
  Pc outermostPc(unsigned lane) const {
    return inCall & laneBit(lane) ? stacks[lane].frames.front().caller : currentPc;
  }

  Block &block;
  /// In the block, and in the cluster.
  const unsigned index, id;
  std::array<Stack, kWarpSize> stacks;

  /// The rest of a warp's state, which instructions use directly.
  struct State {
    LaneMask carries = 0;
    /// Lanes that have run a memory fence, which makes their later atomics release.
    LaneMask fenced = 0;
    /// Lanes at a `bar.warp.sync` that wait for others, and that the others have let through.
    LaneMask atWarpBarrier = 0, pastWarpBarrier = 0;
    /// For each lane, its latest store since the last block barrier, or 0.
    std::array<Pc, kWarpSize> lastStore = {};
    /// Lanes that have waited for copies by `cp.async` themselves, and not through an mbarrier.
    LaneMask waitedForCopies = 0;
    /// Lanes whose `mbarrier.try_wait` has given up in this turn.
    LaneMask timedOut = 0;
    /// The registers that each thread has taken from the block's pool, or if negative given to it.
    int64_t extraRegisters = 0;
    uint64_t numInstructions = 0;
    CommitGroups<AsyncCopy> copies;
    /// Each completes a bulk store.
    CommitGroups<llvm::unique_function<void() const>> bulkStores;
  } state;
  WgmmaRegisters wgmma;

private:
  /// Runs the lanes at the lowest program counter until they part, stall or meet other lanes.
  bool runLowest(LaneMask ready);
  void redirect(LaneMask lanes, Pc target);
  void pushFrame(unsigned lane, const Function &function);
  std::byte *storageOf(unsigned lane, Slot slot);

  const Kernel &kernel;
  std::vector<LaneValues> registers;
  LaneMask live = 0, stalled = 0, inCall = 0;
  /// The lanes whose `pcs` the current instruction has set, and those among them that it stalled.
  LaneMask redirected = 0, refused = 0;
  Pc currentPc = 0;
  std::array<Pc, kWarpSize> pcs = {};
  std::array<const char *, kWarpSize> reasons = {};
  unsigned loopBudget = 0;
};

} // namespace ridge::emulator
