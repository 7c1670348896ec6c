// Which accesses to an element of global memory race, and what orders them.
//
// Two accesses by different programs race if nothing orders them and the order would matter:
//  1. Atomics and volatile loads do not race with each other, and one that only reads never races.
//     A plain load does not race with a compare-and-swap, for which it is the usual first guess.
//  2. A store of the value that the element holds races only with an access to an older value,
//     or with an atomic that has accumulated it.
//  3. An acquire orders its program after the releases that made the value which it reads. A
//     volatile load, or an acquire that polls or takes a lock, does so after a plain store too.
//  4. An atomic that leaves the value as it is releases nothing, since nobody can wait for it. One
//     whose result is unused acquires nothing, since its program cannot tell who came before.
//
// Vector clocks would cost each acquire as much as there are programs. Instead the accesses form
// a graph, which a program searches only as far back as an access that it conflicts with.

#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Allocator.h"

#include <atomic>
#include <queue>

namespace ridge {

/// An op or an instruction that accesses global memory.
struct GlobalAccess {
  /// A volatile load counts as an atomic.
  enum class Kind : uint8_t { Load, Store, Atomic };

  /// The device's own name for the op.
  uint64_t site = 0;
  Kind kind = Kind::Load;
  /// Of an atomic: its memory order, which counts only if its scope is wider than a program.
  bool isRelease = false, isAcquire = false;
  bool isResultUsed = false, isVolatile = false;
  /// Either may take a lock.
  bool isExchange = false, isCompareAndSwap = false;
  /// Whether doing it twice differs from doing it once, as for a sum.
  bool accumulates = false;

  /// An atomic that only acquires was asked for that, as after a relaxed wait.
  bool acquires() const { return isVolatile || (isAcquire && (isResultUsed || !isRelease)); }
};

/// One access, and what a later one to the same element must be compared with. It never changes,
/// so all the elements with one history share it, and so do threads.
struct AccessEvent {
  /// Lists that start with the newest and go on through `previous`. The stores all wrote one value.
  struct History {
    const AccessEvent *stores = nullptr, *loads = nullptr, *atomics = nullptr;
    /// A load or a store of what the element held before those stores.
    const AccessEvent *older = nullptr;
    /// Whether the first of those stores changed it.
    bool hasChanged = false;
  };

  const GlobalAccess *access;
  int64_t program;
  /// Greater than that of every event that this one leads to.
  uint64_t time;
  const AccessEvent *previous;
  /// The program's latest acquire before it.
  const struct Acquisition *acquired;
  History history;
};

/// A program has read what the events from `source` on had written.
struct Acquisition {
  const AccessEvent *source;
  /// Whether they all count as releases.
  bool isVolatile;
  const Acquisition *previous;
};

/// Thrown for an access that races with `other`.
struct Race {
  const AccessEvent *other;
};

/// The accesses of one running program.
class ProgramHistory {
public:
  /// `clock` is shared by the launch's programs, and null if the kernel has nothing that acquires.
  /// The events are made in `memory`.
  ProgramHistory(int64_t program, std::atomic<uint64_t> *clock, llvm::BumpPtrAllocator &memory)
      : program(program), clock(clock), memory(memory) {}

  /// To be called before the elements of each op.
  void beginOp();
  /// Takes an element's latest event, or null, and returns its next. Throws `Race`.
  const AccessEvent *add(const AccessEvent *last, const GlobalAccess &access, bool changesValue);

  const int64_t program;

private:
  using Event = AccessEvent;
  using List = const Event *Event::History::*;

  const Event *addLoad(const Event *last, const GlobalAccess &access);
  const Event *addStore(const Event *last, const GlobalAccess &access, bool changesValue);
  const Event *addAtomic(const Event *last, const GlobalAccess &access, bool changesValue);
  const Event *prepend(List list, Event::History history, const GlobalAccess &access,
                       const Event *previous);
  bool needsWitness(const Event *list) const;
  const Event *skipOwn(const Event *list) const;

  void acquire(const Event *source, bool isVolatile);
  void enqueue(const Event *event, bool isVolatile);
  bool isAfter(const Event *event);
  void requireAfter(const Event *list);

  std::atomic<uint64_t> *clock;
  llvm::BumpPtrAllocator &memory;
  /// The results of `add`, and the events of stores that changed a value, by their `older`.
  llvm::DenseMap<std::tuple<const Event *, const GlobalAccess *, unsigned>, const Event *> results;
  llvm::DenseMap<std::pair<const Event *, const GlobalAccess *>, const Event *> changingStores;

  const Acquisition *acquired = nullptr;
  /// For each other program, the time up to which it is known to come before this one.
  llvm::DenseMap<int64_t, uint64_t> known;
  /// The events that come before this program and have not been looked at, newest first.
  std::priority_queue<std::tuple<uint64_t, const Event *, bool>> frontier;
  llvm::DenseSet<std::pair<const Event *, unsigned>> seenEvents;
  llvm::DenseSet<const Acquisition *> seenAcquisitions;
};

} // namespace ridge
