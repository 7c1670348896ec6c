// Watches a launch's accesses to global memory, for the reference interpreter and the emulator
// alike. It throws `KernelFault` for a race between programs, as AccessHistory.h defines one, and
// warns of a write into the gaps of a view.

#pragma once

#include "lib/runtime/AccessHistory.h"
#include "lib/runtime/CheckedArray.h"

#include <mutex>

namespace ridge {

class LaunchMonitor {
public:
  /// Puts a text at the source line of a `GlobalAccess::site`.
  using Describe = std::function<Message(uint64_t site, const std::string &text)>;

  /// `isSynchronised` says whether any of the kernel's accesses acquires. `inspection` may be null.
  /// Throws `Error` if `RIDGE_CHECK_RACES` is malformed.
  LaunchMonitor(Grid grid, std::vector<CheckedArray> arrays, bool isSynchronised, Describe describe,
                const Inspection *inspection);

  class Program;
  class Recorder;

private:
  static constexpr uint64_t kPageBytes = 4096;

  /// The latest event of each cell of a page. Cells shrink when an access covers a part of one.
  struct Page {
    unsigned cellShift = 0;
    std::vector<const AccessEvent *> cells;
  };

  /// Pages are spread over these, so that threads seldom wait for each other.
  struct Shard {
    std::mutex mutex;
    llvm::DenseMap<uint64_t, Page> pages;
  };

  std::unique_ptr<llvm::BumpPtrAllocator> borrowMemory();
  const CheckedArray *findArray(uint64_t address) const;
  void checkForGap(const GlobalAccess &access, int64_t program, ByteRange range);
  [[noreturn]] void report(const GlobalAccess &access, int64_t program, uint64_t address,
                           const AccessEvent &other) const;

  Grid grid;
  std::vector<CheckedArray> arrays;
  Describe describe;
  const Inspection *inspection;
  bool isSynchronised, checksRaces, checksGaps;
  /// No load from these can race.
  ByteRanges unwritten;
  std::atomic<uint64_t> clock = 0;
  std::array<Shard, 61> shards;

  /// Guards what follows.
  std::mutex mutex;
  /// Events outlive their programs, so each running program borrows one of these.
  llvm::SmallVector<std::unique_ptr<llvm::BumpPtrAllocator>> idleMemory;
  llvm::DenseSet<uint64_t> warnedSites;
};

/// One running program, which one thread at a time uses.
class LaunchMonitor::Program {
public:
  /// `index` is as for `Grid::programId`.
  Program(LaunchMonitor &monitor, int64_t index);
  ~Program();

private:
  friend Recorder;

  LaunchMonitor &monitor;
  std::unique_ptr<llvm::BumpPtrAllocator> memory;
  ProgramHistory history;
};

/// Takes the elements of one op. The caller makes each load or store right after telling of it:
/// the page stays locked until the next, so memory changes in the order that is recorded.
class LaunchMonitor::Recorder {
public:
  /// `access` must outlive the launch.
  Recorder(Program &program, const GlobalAccess &access);

  void load(uint64_t address, uint64_t bytes) {
    if (monitor.checksRaces && !skipped.contains({address, address + bytes}))
      record({address, address + bytes}, nullptr);
  }
  /// For a plain store or an atomic. Memory still holds the old value.
  void write(uint64_t address, uint64_t bytes, const void *value);
  /// Keeps other threads from the element, so that an atomic can read it before it calls `write`.
  void lock(uint64_t address);

private:
  void record(ByteRange range, const std::byte *value);
  void fitCells(ByteRange range);

  LaunchMonitor &monitor;
  ProgramHistory &history;
  const GlobalAccess &access;
  /// The array that the last load was from, if the kernel never writes it.
  ByteRange skipped;
  std::unique_lock<std::mutex> shardLock;
  uint64_t pageNumber = 0;
  Page *page = nullptr;
  /// The last history and its successor, for accesses that change no value and for those that do.
  std::array<std::optional<std::pair<const AccessEvent *, const AccessEvent *>>, 2> lastSteps;
};

} // namespace ridge
