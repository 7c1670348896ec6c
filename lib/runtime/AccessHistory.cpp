#include "lib/runtime/AccessHistory.h"

namespace ridge {

using History = AccessEvent::History;
using Kind = GlobalAccess::Kind;

static History getHistory(const AccessEvent *last) { return last ? last->history : History(); }

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

/// Remembers its source, so that a program that polls takes no more memory for each try.
void ProgramHistory::acquire(const Event *source, bool isVolatile) {
  if (!source || seenEvents.contains({source, isVolatile}))
    return;
  enqueue(source, isVolatile);
  acquired = new (memory) Acquisition{source, isVolatile, acquired};
}

void ProgramHistory::enqueue(const Event *event, bool isVolatile) {
  if (event && seenEvents.insert({event, isVolatile}).second)
    frontier.emplace(event->time, event, isVolatile);
}

bool ProgramHistory::isAfter(const Event *event) {
  if (event->program == program)
    return true;
  auto isKnown = [&] { return known.lookup(event->program) >= event->time; };
  auto follow = [&](const Acquisition *link) {
    for (; link && seenAcquisitions.insert(link).second; link = link->previous)
      enqueue(link->source, link->isVolatile);
  };
  if (isKnown())
    return true;
  follow(acquired);
  while (!isKnown() && !frontier.empty() && std::get<0>(frontier.top()) >= event->time) {
    auto [time, source, isVolatile] = frontier.top();
    frontier.pop();
    enqueue(source->previous, isVolatile);
    if (source->access->kind == Kind::Atomic && !source->access->isRelease && !isVolatile)
      continue;
    known[source->program] = std::max(known[source->program], time);
    follow(source->acquired);
  }
  return isKnown();
}

/// An atomic whose result is used has seen the earlier ones on its element, even if it is relaxed.
/// So the last program to count may reset the counter.
void ProgramHistory::requireAfter(const Event *list) {
  for (; list; list = list->access->isResultUsed ? nullptr : list->previous)
    if (!isAfter(list))
      throw Race{list};
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

const AccessEvent *ProgramHistory::prepend(List list, History history, const GlobalAccess &access,
                                           const Event *previous) {
  auto *event =
      new (memory) Event{&access, program, clock ? ++*clock : 1, previous, acquired, history};
  return event->history.*list = event;
}

/// Whether this program's access must be added to `list`. If the kernel never synchronises, any two
/// programs race, so accesses by two are enough: every later program differs from one of them.
bool ProgramHistory::needsWitness(const Event *list) const {
  return clock || !list || (list->program != program && !list->previous);
}

/// Whoever comes after a program's later access also comes after its earlier one.
const AccessEvent *ProgramHistory::skipOwn(const Event *list) const {
  return list && list->program == program ? list->previous : list;
}

const AccessEvent *ProgramHistory::addLoad(const Event *last, const GlobalAccess &access) {
  History old = getHistory(last);
  // The stores wrote one value, so it is enough to come after any.
  const Event *store = old.hasChanged ? old.stores : nullptr;
  while (store && !isAfter(store))
    store = store->previous;
  if (old.hasChanged && !store)
    throw Race{old.stores};
  if (old.atomics && !old.atomics->access->isCompareAndSwap)
    requireAfter(old.atomics);
  bool isCoveredByStore = !clock && old.stores && old.stores->program == program;
  return isCoveredByStore || !needsWitness(old.loads)
             ? last
             : prepend(&History::loads, old, access, skipOwn(old.loads));
}

const AccessEvent *ProgramHistory::addStore(const Event *last, const GlobalAccess &access,
                                            bool changesValue) {
  History old = getHistory(last);
  if (!changesValue) {
    if (old.older && !isAfter(old.older))
      throw Race{old.older};
    if (old.atomics && old.atomics->access->accumulates)
      requireAfter(old.atomics);
    bool isRepeat = !clock && old.stores && old.stores->program == program;
    return isRepeat ? last : prepend(&History::stores, old, access, skipOwn(old.stores));
  }
  for (const Event *list : {old.stores, old.atomics, old.loads})
    requireAfter(list);
  // Where nothing orders programs these are all this program's own, and any one will do.
  const Event *older = old.stores && (clock || !old.older) ? old.stores : old.older;
  History next{.older = old.loads ? old.loads : older, .hasChanged = true};
  const Event *&event = changingStores[{next.older, &access}];
  return event = event ? event : prepend(&History::stores, next, access, nullptr);
}

const AccessEvent *ProgramHistory::addAtomic(const Event *last, const GlobalAccess &access,
                                             bool changesValue) {
  // An update that directly follows the same one by the same program tells nothing new.
  if (changesValue && last && last->access == &access && last->program == program &&
      last->acquired == acquired && (!clock || last->time == *clock))
    return last;
  History old = getHistory(last);
  if (access.acquires()) {
    // Most programs that update a counter never ask what they come after, so `isAfter` enqueues it.
    if (!changesValue)
      acquire(old.atomics, access.isVolatile);
    else if (old.atomics)
      acquired = new (memory) Acquisition{old.atomics, access.isVolatile, acquired};
    if (old.hasChanged && (!changesValue || access.isExchange || access.isCompareAndSwap))
      acquire(old.stores, /*isVolatile=*/true);
  }
  if (!changesValue)
    return last;
  requireAfter(old.stores);
  if (!access.isCompareAndSwap)
    requireAfter(old.loads);
  if (!clock && access.isResultUsed) {
    // It hides the earlier atomics, so one event serves all elements that are otherwise alike.
    // In that it is like a store that changes a value, and is kept with those.
    auto rest = [](const History &h) { return std::tie(h.stores, h.loads, h.older, h.hasChanged); };
    const Event *&event = changingStores[{old.stores, &access}];
    if (!event || rest(event->history) != rest(old))
      event = prepend(&History::atomics, old, access, nullptr);
    return event;
  }
  return needsWitness(old.atomics) ? prepend(&History::atomics, old, access, old.atomics) : last;
}

/// Where programs order each other, an op's events must be later than those of the op before.
void ProgramHistory::beginOp() {
  if (!clock)
    return;
  results.clear();
  changingStores.clear();
}

const AccessEvent *ProgramHistory::add(const Event *last, const GlobalAccess &access,
                                       bool changesValue) {
  // Ordered updates soon give each element a history of its own, so a lookup would only miss.
  if (clock && changesValue && access.kind == Kind::Atomic)
    return addAtomic(last, access, changesValue);
  std::tuple key(last, &access, unsigned{changesValue});
  if (auto found = results.find(key); found != results.end())
    return found->second;
  const Event *next = access.kind == Kind::Load    ? addLoad(last, access)
                      : access.kind == Kind::Store ? addStore(last, access, changesValue)
                                                   : addAtomic(last, access, changesValue);
  return results[key] = next;
}

} // namespace ridge
