#include "lib/emulator/machine/SharedMemory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace ridge::emulator {

using Kind = SharedAccess::Kind;
using Owner = SharedAccess::Owner;
using Proxy = SharedAccess::Proxy;

static constexpr uint32_t kWordBytes = 4;
static constexpr unsigned kGroupThreads = kWarpsPerGroup * kWarpSize;

static bool writes(Kind kind) { return kind >= Kind::Write; }
static bool isStrong(Kind kind) { return kind == Kind::StrongRead || kind == Kind::StrongWrite; }
static bool isAsync(Kind kind) { return kind == Kind::AsyncRead || kind == Kind::AsyncWrite; }
static bool conflict(Kind a, Kind b) {
  return (writes(a) || writes(b)) && !(isStrong(a) && isStrong(b));
}

static std::string describe(Kind kind) {
  return std::string(isAsync(kind) ? "asynchronous " : "") + (writes(kind) ? "write" : "read");
}

static uint32_t offsetOf(uint32_t word, uint8_t byteMask) {
  return word * kWordBytes + std::countr_zero(byteMask);
}

/// Calls `visit(word, byteMask)` for each word of a range.
template <typename Visit>
static void forEachWord(uint32_t offset, uint32_t bytes, Visit visit) {
  for (uint32_t end = offset + bytes; offset < end; offset = (offset | (kWordBytes - 1)) + 1) {
    uint32_t skipped = offset % kWordBytes, count = std::min(kWordBytes - skipped, end - offset);
    visit(offset / kWordBytes, static_cast<uint8_t>(((1 << count) - 1) << skipped));
  }
}

/// Whether `holds` for each thread that must be ready for the access. For a warpgroup's access
/// that is one in each warp.
template <typename Test>
static bool holdsForIssuers(const SharedAccess &access, Test holds) {
  unsigned end = access.site.thread + (access.owner == Owner::Warpgroup ? kGroupThreads : 1);
  for (unsigned thread = access.site.thread; thread < end; thread += kWarpSize)
    if (!holds(thread))
      return false;
  return true;
}

SharedMemory::SharedMemory(uint64_t size, bool checksOrdering, const Ordering &ordering,
                           const Reporter &reporter)
    : checksOrdering(checksOrdering), ordering(ordering), reporter(reporter), data(size),
      incoming(size), words(checksOrdering ? llvm::divideCeil(size, kWordBytes) : 0) {}

void SharedMemory::reset() {
  // All ones is a NaN in every float format, so a read that comes too early spoils the result.
  std::ranges::fill(data, std::byte{0xFF});
  std::ranges::fill(words, Word{});
  records.clear();
  groupWaits.clear();
  firstFreeRecord = kNoRecord;
}

void SharedMemory::checkRange(Site site, uint32_t address, uint32_t bytes,
                              uint32_t alignment) const {
  int64_t offset = int64_t{static_cast<int32_t>(address)} - kSharedBase;
  if (offset < 0 || offset + bytes > static_cast<int64_t>(data.size()))
    reporter.fault(site, llvm::formatv("out-of-bounds access of {0} bytes at offset {1} of shared "
                                       "memory, which has {2} bytes",
                                       bytes, offset, data.size()));
  if (address & (alignment - 1))
    reporter.fault(site, llvm::formatv("misaligned access at offset {0} of shared memory: it must "
                                       "be a multiple of {1}",
                                       offset, alignment));
}

const std::byte *SharedMemory::read(const SharedAccess &access, uint32_t address, uint32_t bytes) {
  if (checksOrdering)
    forEachWord(address - kSharedBase, bytes, [&](uint32_t word, uint8_t byteMask) {
      Touch touch{access, word, byteMask, false};
      record(touch);
      checkInitialised(touch);
      checkFenced(touch);
    });
  return peek(address);
}

void SharedMemory::write(const SharedAccess &access, uint32_t address, const void *value,
                         uint32_t bytes) {
  uint32_t offset = address - kSharedBase;
  std::byte *target = &(isAsync(access.kind) ? incoming : data)[offset];
  if (checksOrdering) {
    bool isUnchanged = std::memcmp(target, value, bytes) == 0;
    forEachWord(offset, bytes, [&](uint32_t index, uint8_t byteMask) {
      Touch touch{access, index, byteMask, isUnchanged};
      record(touch);
      checkFenced(touch);
      Word &word = words[index];
      word.writtenBytes |= byteMask;
      word.needsProxyFence = access.proxy == Proxy::Generic;
      word.agent = access.site.thread;
      word.writer = access.site;
      word.writeTime = ordering.now();
    });
  }
  std::memcpy(target, value, bytes);
}

void SharedMemory::complete(const SharedAccess &access, uint32_t address, uint32_t bytes,
                            unsigned agent) {
  uint32_t offset = address - kSharedBase;
  if (writes(access.kind))
    std::memcpy(&data[offset], &incoming[offset], bytes);
  if (!checksOrdering)
    return;
  forEachWord(offset, bytes, [&](uint32_t word, uint8_t) {
    if (writes(access.kind)) {
      words[word].agent = agent;
      words[word].writeTime = ordering.now();
    }
    for (uint32_t at = words[word].firstRecord; at != kNoRecord; at = records[at].next) {
      Record &record = records[at];
      if (record.time == kInFlight && record.pc == access.site.pc &&
          record.warp * kWarpSize + firstLane(record.lanes) == access.site.thread) {
        record.time = ordering.now();
        record.owner = access.owner;
        record.warp = agent / kWarpSize;
        record.lanes = laneBit(agent % kWarpSize);
        return;
      }
    }
  });
}

std::vector<Site> SharedMemory::listInFlight() const {
  std::vector<Site> sites;
  for (const Record &record : records)
    if (record.time == kInFlight && record.lanes && record.byteMask)
      sites.push_back({record.pc, record.warp * kWarpSize + firstLane(record.lanes)});
  return sites;
}

void SharedMemory::noteWaits(const WaitTimes &times) {
  groupWaits.erase(groupWaits.begin(), groupWaits.lower_bound(ordering.epoch()));
  groupWaits[ordering.now()] = times;
}

LaneMask SharedMemory::orderedLanes(const Record &record, unsigned thread) const {
  if (record.time == kInFlight)
    return 0;
  unsigned first = record.warp * kWarpSize;
  if (record.owner == Owner::Thread) {
    LaneMask ordered = 0;
    for (unsigned lane : EachLane{record.lanes})
      ordered |= ordering.precedes(first + lane, record.time, thread) ? laneBit(lane) : 0;
    return ordered;
  }
  auto isOverIn = [&](unsigned warp, Time time) {
    return llvm::any_of(llvm::seq(kWarpSize), [&](unsigned lane) {
      return ordering.precedes(warp * kWarpSize + lane, time, thread);
    });
  };
  if (record.owner == Owner::Warp || record.time < ordering.epoch())
    return isOverIn(record.warp, record.time) ? record.lanes : 0;
  for (auto [member, time] : llvm::enumerate(groupWaits.at(record.time)))
    if (!isOverIn(record.warp + member, time))
      return 0;
  return record.lanes;
}

bool SharedMemory::isOrdered(const Record &record, const SharedAccess &access) const {
  return holdsForIssuers(
      access, [&](unsigned thread) { return orderedLanes(record, thread) == record.lanes; });
}

/// Several threads may write the same value to one place, as they do when a tile is smaller than
/// the block, and a reader then needs to know of only one of them.
bool SharedMemory::isHarmless(const Record &conflict, const Touch &touch) const {
  Kind kind = touch.access.kind;
  bool isDuplicate = writes(kind) && touch.isUnchanged;
  if (conflict.time == kInFlight)
    return isDuplicate && conflict.kind == kind;
  if (writes(kind) && !isDuplicate)
    return false;

  uint8_t excused = 0;
  for (uint32_t at = words[touch.word].firstRecord; at != kNoRecord; at = records[at].next) {
    const Record &other = records[at];
    if (other.time < ordering.epoch() || !writes(other.kind) || isStrong(other.kind))
      continue;
    auto knowsOfIt = [&](unsigned thread) { return orderedLanes(other, thread) != 0; };
    if (isDuplicate ? other.kind == kind && !isOrdered(other, touch.access)
                    : holdsForIssuers(touch.access, knowsOfIt))
      excused |= other.byteMask;
  }
  return (conflict.byteMask & touch.byteMask & ~excused) == 0;
}

void SharedMemory::record(const Touch &touch) {
  const SharedAccess &access = touch.access;
  Record added{.time = isAsync(access.kind) ? kInFlight : ordering.now(),
               .pc = access.site.pc,
               .lanes = laneBit(access.site.thread % kWarpSize),
               .warp = static_cast<uint16_t>(access.site.thread / kWarpSize),
               .byteMask = touch.byteMask,
               .owner = access.owner,
               .kind = access.kind};
  bool isMerged = false;
  for (uint32_t *link = &words[touch.word].firstRecord; *link != kNoRecord;) {
    Record &old = records[*link];
    bool isRepeat = old.kind == added.kind && old.warp == added.warp && old.owner == added.owner &&
                    old.time != kInFlight;
    if (old.time < ordering.epoch()) {
      old.lanes = 0;
    } else if ((old.byteMask & added.byteMask) && conflict(old.kind, added.kind)) {
      if (!isOrdered(old, access)) {
        if (!isHarmless(old, touch))
          reportConflict(old, touch);
      } else if (writes(added.kind) && !isStrong(added.kind)) {
        // Whatever is ordered after this write is ordered after the old access too.
        old.byteMask &= ~added.byteMask;
      }
    }
    if (isRepeat && old.time == added.time && old.pc == added.pc &&
        old.byteMask == added.byteMask) {
      old.lanes |= added.lanes;
      isMerged = true;
    } else if (isRepeat && (old.byteMask & ~added.byteMask) == 0) {
      old.lanes &= ~added.lanes;
    }

    if (old.lanes && old.byteMask)
      link = &old.next;
    else
      old.next = std::exchange(firstFreeRecord, std::exchange(*link, uint32_t{old.next}));
  }
  if (isMerged)
    return;

  if (firstFreeRecord == kNoRecord) {
    firstFreeRecord = records.size();
    records.push_back({.next = kNoRecord});
  }
  uint32_t index = std::exchange(firstFreeRecord, records[firstFreeRecord].next);
  added.next = std::exchange(words[touch.word].firstRecord, index);
  records[index] = added;
}

void SharedMemory::checkInitialised(const Touch &touch) const {
  const Word &word = words[touch.word];
  if (uint8_t missing = touch.byteMask & ~word.writtenBytes)
    reporter.fault(touch.access.site,
                   llvm::formatv("uninitialised read at offset {0} of shared memory: no write is "
                                 "ordered before it (never written, or a race with a later write)",
                                 offsetOf(touch.word, missing)));
}

void SharedMemory::checkFenced(const Touch &touch) const {
  const Word &word = words[touch.word];
  if (touch.access.proxy != Proxy::Async || !word.needsProxyFence)
    return;
  auto isFenced = [&](unsigned thread) {
    return ordering.isFenced(word.agent, word.writeTime, thread);
  };
  if (!holdsForIssuers(touch.access, isFenced))
    reporter.fault(
        touch.access.site,
        llvm::formatv("missing proxy fence: no fence.proxy.async lies between an "
                      "ordinary write at offset {0} of shared memory and this "
                      "{1}",
                      offsetOf(touch.word, touch.byteMask), describe(touch.access.kind)),
        Note{word.writer.pc, "written here by " + reporter.nameThread(word.writer.thread)});
}

void SharedMemory::reportConflict(const Record &conflict, const Touch &touch) const {
  const SharedAccess &access = touch.access;
  uint32_t offset = offsetOf(touch.word, touch.byteMask & conflict.byteMask);
  LaneMask unordered = conflict.lanes & ~orderedLanes(conflict, access.site.thread);
  unsigned other = conflict.warp * kWarpSize + firstLane(unordered ? unordered : conflict.lanes);
  std::string who = ordering.isThread(other) ? " by " + reporter.nameThread(other) : "";

  if (conflict.time == kInFlight)
    reporter.fault(access.site,
                   llvm::formatv("{0} at offset {1} of shared memory before the wait for an {2} "
                                 "there, which races with it",
                                 describe(access.kind), offset, describe(conflict.kind)),
                   Note{conflict.pc, "still in flight: issued here" + who});
  reporter.fault(access.site,
                 llvm::formatv("race at offset {0} of shared memory: no barrier orders this {1} "
                               "after another thread's {2}",
                               offset, describe(access.kind), describe(conflict.kind)),
                 Note{conflict.pc, "the " + describe(conflict.kind) + who + " is here"});
}

} // namespace ridge::emulator
