#pragma once

#include "lib/emulator/machine/Ordering.h"
#include "lib/emulator/machine/Reporter.h"

namespace ridge::emulator {

struct SharedAccess {
  enum class Kind : uint8_t {
    Read,
    /// Atomic and volatile accesses do not race with one another.
    StrongRead,
    /// By wgmma or TMA.
    AsyncRead,
    Write,
    StrongWrite,
    /// By `cp.async` or TMA.
    AsyncWrite,
  };
  /// Who makes the access. One that a warp makes as a whole is over as soon as any of its threads
  /// has moved on, and a warpgroup's when it is over in each of its warps.
  enum class Owner : uint8_t { Thread, Warp, Warpgroup };

  /// An access by the `Async` proxy, which is wgmma and TMA, needs a proxy fence after a `Generic`
  /// write, which `cp.async` is too. It needs none after an mbarrier's own `Neutral` writes.
  enum class Proxy : uint8_t { Generic, Neutral, Async };

  Kind kind = Kind::Read;
  Site site;
  Proxy proxy = Proxy::Generic;
  Owner owner = Owner::Thread;
};

/// A block's shared memory, and the checks on it.
///
/// Each word keeps a list of the accesses that some thread may not know of yet. A new access must
/// be ordered after every one that it conflicts with, whichever of the two the schedule ran first.
/// An asynchronous access is in flight, and so ordered before nothing, until `complete`.
class SharedMemory {
public:
  SharedMemory(uint64_t size, bool checksOrdering, const Ordering &ordering,
               const Reporter &reporter);

  /// Forgets the last block.
  void reset();

  /// Faults unless the bytes are all within the block's memory and aligned.
  void checkRange(Site site, uint32_t address, uint32_t bytes, uint32_t alignment) const;
  /// These take a range that has been checked.
  const std::byte *read(const SharedAccess &access, uint32_t address, uint32_t bytes);
  void write(const SharedAccess &access, uint32_t address, const void *value, uint32_t bytes);
  /// Ends an asynchronous access as if `agent` had made it just now. A write lands here.
  void complete(const SharedAccess &access, uint32_t address, uint32_t bytes, unsigned agent);
  /// When each warp of a group waited for the access of theirs that is about to `complete`.
  using WaitTimes = std::array<Time, kWarpsPerGroup>;
  void noteWaits(const WaitTimes &times);
  /// Where the accesses that are still in flight were issued.
  std::vector<Site> listInFlight() const;
  /// The bytes, with no check or record.
  const std::byte *peek(uint32_t address) const { return &data[address - kSharedBase]; }

private:
  static constexpr Time kInFlight = ~Time{0};
  static constexpr uint32_t kNoRecord = ~uint32_t{0};

  /// Equal accesses by some lanes of one warp.
  struct Record {
    Time time;
    uint32_t next;
    Pc pc;
    LaneMask lanes;
    uint16_t warp;
    uint8_t byteMask : 4;
    SharedAccess::Owner owner : 4;
    SharedAccess::Kind kind;
  };

  struct Word {
    uint32_t firstRecord = kNoRecord;
    uint8_t writtenBytes = 0;
    /// Whether the latest write was a generic one; the other fields describe it.
    bool needsProxyFence = false;
    uint32_t agent = 0;
    Site writer;
    /// For a copy, when it landed.
    Time writeTime = 0;
  };

  /// The part of an access that falls in one word.
  struct Touch {
    const SharedAccess &access;
    uint32_t word;
    uint8_t byteMask;
    /// Whether it writes what the word already holds.
    bool isUnchanged;
  };

  void record(const Touch &touch);
  void checkInitialised(const Touch &touch) const;
  void checkFenced(const Touch &touch) const;
  LaneMask orderedLanes(const Record &record, unsigned thread) const;
  bool isOrdered(const Record &record, const SharedAccess &access) const;
  bool isHarmless(const Record &conflict, const Touch &touch) const;
  [[noreturn]] void reportConflict(const Record &conflict, const Touch &touch) const;

  bool checksOrdering;
  const Ordering &ordering;
  const Reporter &reporter;
  std::vector<std::byte> data;
  /// What asynchronous writes will deliver.
  std::vector<std::byte> incoming;
  std::vector<Word> words;
  std::vector<Record> records;
  /// By the time of a warpgroup's record, which is that of the last wait.
  std::map<Time, WaitTimes> groupWaits;
  uint32_t firstFreeRecord = kNoRecord;
};

} // namespace ridge::emulator
