#pragma once

#include "lib/emulator/machine/SharedMemory.h"

#include <deque>

namespace ridge::emulator {

/// A block's tensor memory on sm_100: 128 lanes of 512 columns, each cell a word.
///
/// Every access is asynchronous. Its values move at once, but it is in flight, and so ordered
/// before nothing, until a wait covers it: `tcgen05.wait` for a warp's loads and stores, and an
/// mbarrier that `tcgen05.commit` signals for what a thread has queued on the tensor cores.
class TensorMemory {
public:
  static constexpr unsigned kLanes = 128, kColumns = 512;
  /// No instruction reaches fewer lanes, so the checks look no closer.
  static constexpr unsigned kLanesPerStrip = 16;

  struct Address {
    explicit Address(uint32_t bits) : lane(bits >> 16), column(bits & 0xFFFF) {}
    Address(unsigned lane, unsigned column) : lane(lane), column(column) {}

    unsigned lane, column;
  };
  enum class Kind : uint8_t { Load, Store, Queued };
  using Access = uint32_t;

  TensorMemory(bool checksOrdering, Ordering &ordering, SharedMemory &shared,
               const Reporter &reporter);

  uint32_t allocate(Site site, unsigned numColumns);
  void free(Site site, Address address, unsigned numColumns);
  void relinquishPermit() { mayAllocate = false; }
  /// For the end of the block.
  void checkFreed() const;

  /// Starts an access by the warp of `site`, or if it is `Queued` by the tensor cores for its
  /// thread. Those finish in the order of their queue.
  Access begin(Site site, Kind kind);
  /// Checks and records that the access reads or writes some columns of one strip of lanes.
  void touch(Access access, Address first, unsigned numColumns, bool writes);
  /// The queued access also reads these chunks of shared memory.
  void addSharedReads(Access access, llvm::ArrayRef<uint32_t> chunks);
  uint32_t &operator[](Address address) { return words[address.lane * kColumns + address.column]; }

  /// Ends the loads or the stores of a warp.
  void wait(unsigned warp, Kind kind);
  /// Gives a function that ends all that `thread` has queued so far, and returns what a thread that
  /// learns of their end then knows.
  llvm::unique_function<Knowledge()> commit(unsigned thread);
  /// Gives a function that tells whether all that has ended.
  llvm::unique_function<bool() const> watch(unsigned thread) const;

  static SharedAccess describeSharedRead(Site site) {
    return {SharedAccess::Kind::AsyncRead, site, SharedAccess::Proxy::Async};
  }

private:
  static constexpr Access kNoAccess = ~Access{0};

  struct Record {
    Site site;
    Kind kind;
    /// When it ended, and for a queued access the agent of its queue.
    std::optional<Time> end;
    unsigned agent = 0;
    std::vector<uint32_t> sharedChunks;
  };
  struct Cell {
    Access write = kNoAccess;
    /// Since that write, the latest of each warp or queue.
    llvm::SmallVector<Access, 2> reads;
  };
  struct Queue {
    unsigned agent = 0;
    std::vector<Access> accesses;
    size_t numEnded = 0;
  };
  struct Allocation {
    unsigned numColumns = 0;
    Site site;
  };

  bool isAllocated(unsigned first, unsigned numColumns) const;
  void checkOrdered(Access earlier, Access later, Address address) const;

  bool checksOrdering, mayAllocate = true;
  Ordering &ordering;
  SharedMemory &shared;
  const Reporter &reporter;
  std::vector<uint32_t> words;
  std::vector<Cell> cells;
  std::vector<Record> records;
  /// By first column, by thread, and by warp.
  std::map<unsigned, Allocation> allocations;
  std::map<unsigned, Queue> queues;
  std::multimap<unsigned, Access> inFlight;
};

} // namespace ridge::emulator
