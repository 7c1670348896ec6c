#include "lib/emulator/machine/TensorMemory.h"

#include "lib/emulator/TensorMap.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {

static constexpr unsigned kMinAllocation = 32;

TensorMemory::TensorMemory(bool checksOrdering, Ordering &ordering, SharedMemory &shared,
                           const Reporter &reporter)
    : checksOrdering(checksOrdering), ordering(ordering), shared(shared), reporter(reporter),
      words(size_t{kLanes} * kColumns, ~0U), cells(size_t{kLanes} / kLanesPerStrip * kColumns) {}

uint32_t TensorMemory::allocate(Site site, unsigned numColumns) {
  if (numColumns < kMinAllocation || numColumns > kColumns || !std::has_single_bit(numColumns))
    reporter.fault(site, "tensor memory is allocated in a power of two from 32 to 512 columns");
  if (!mayAllocate)
    reporter.fault(site, "tensor memory is allocated after the block gave up its permit");
  // From the top, so that code which takes the address for 0 goes wrong.
  for (unsigned end = kColumns; end > 0; end -= numColumns) {
    auto overlaps = [&](const auto &other) {
      return other.first < end && end - numColumns < other.first + other.second.numColumns;
    };
    if (llvm::none_of(allocations, overlaps))
      return allocations.try_emplace(end - numColumns, numColumns, site).first->first;
  }
  reporter.fault(site, "deadlock: the block waits for tensor memory that it holds itself");
}

void TensorMemory::free(Site site, Address address, unsigned numColumns) {
  auto found = allocations.find(address.column);
  if (address.lane != 0 || found == allocations.end() || found->second.numColumns != numColumns)
    reporter.fault(site, "what is freed is not an allocation of tensor memory");
  // Another block may be given these columns, so every access to them must be over.
  Access access = begin(site, Kind::Store);
  for (unsigned lane = 0; lane < kLanes; lane += kLanesPerStrip) {
    touch(access, {lane, address.column}, numColumns, /*writes=*/true);
    std::fill_n(&cells[lane / kLanesPerStrip * kColumns + address.column], numColumns, Cell());
  }
  allocations.erase(found);
}

void TensorMemory::checkFreed() const {
  if (!allocations.empty())
    reporter.fault(allocations.begin()->second.site,
                   "this tensor memory is not freed before the block exits");
}

bool TensorMemory::isAllocated(unsigned first, unsigned numColumns) const {
  return llvm::any_of(allocations, [&](const auto &allocation) {
    return allocation.first <= first &&
           first + numColumns <= allocation.first + allocation.second.numColumns;
  });
}

TensorMemory::Access TensorMemory::begin(Site site, Kind kind) {
  Access access = records.size();
  unsigned agent = site.thread;
  if (kind == Kind::Queued) {
    auto [queue, isNew] = queues.try_emplace(site.thread);
    if (isNew)
      queue->second.agent = ordering.addAgent();
    agent = queue->second.agent;
    queue->second.accesses.push_back(access);
  } else {
    inFlight.emplace(site.thread / kWarpSize, access);
  }
  records.push_back({site, kind, std::nullopt, agent});
  return access;
}

void TensorMemory::checkOrdered(Access earlier, Access later, Address address) const {
  const Record &first = records[earlier], &second = records[later];
  bool isQueued = first.kind == Kind::Queued;
  if (earlier == later || (isQueued && first.agent == second.agent))
    return;
  // A warp waits as a whole, so any of its threads can pass the news on.
  auto isKnownThrough = [&](unsigned lane) {
    return ordering.precedes(first.agent + lane, *first.end, second.site.thread);
  };
  if (first.end && llvm::any_of(llvm::seq(isQueued ? 1 : kWarpSize), isKnownThrough))
    return;
  reporter.fault(second.site,
                 llvm::formatv("race at lane {0}, column {1} of tensor memory: {2}", address.lane,
                               address.column,
                               first.end ? "no barrier orders this access after an earlier one"
                                         : "this access comes before the wait for an earlier one"),
                 Note{first.site.pc, "issued here by " + reporter.nameThread(first.site.thread)});
}

void TensorMemory::touch(Access access, Address first, unsigned numColumns, bool writes) {
  const Record &record = records[access];
  if (first.lane % kLanesPerStrip || first.lane >= kLanes || !isAllocated(first.column, numColumns))
    reporter.fault(record.site,
                   llvm::formatv("out-of-bounds access of {0} columns at lane {1}, column {2} of "
                                 "tensor memory: they are not allocated",
                                 numColumns, first.lane, first.column));
  if (!checksOrdering)
    return;
  for (unsigned column : llvm::seq(first.column, first.column + numColumns)) {
    Cell &cell = cells[first.lane / kLanesPerStrip * kColumns + column];
    if (cell.write != kNoAccess)
      checkOrdered(cell.write, access, {first.lane, column});
    // Threads may load what nothing has written, and discard it, as after a loop that never ran.
    else if (!writes && record.kind == Kind::Queued)
      reporter.fault(record.site, llvm::formatv("uninitialised read at lane {0}, column {1} of "
                                                "tensor memory",
                                                first.lane, column));
    if (writes) {
      for (Access read : cell.reads)
        checkOrdered(read, access, {first.lane, column});
      cell = {access};
    } else {
      llvm::erase_if(cell.reads, [&](Access read) { return records[read].agent == record.agent; });
      cell.reads.push_back(access);
    }
  }
}

void TensorMemory::addSharedReads(Access access, llvm::ArrayRef<uint32_t> chunks) {
  llvm::append_range(records[access].sharedChunks, chunks);
}

void TensorMemory::wait(unsigned warp, Kind kind) {
  std::erase_if(inFlight, [&](const auto &entry) {
    Record &record = records[entry.second];
    if (entry.first == warp && record.kind == kind)
      record.end = ordering.now();
    return record.end.has_value();
  });
}

llvm::unique_function<Knowledge()> TensorMemory::commit(unsigned thread) {
  Knowledge known;
  ordering.release(thread / kWarpSize, laneBit(thread % kWarpSize), known);
  auto found = queues.find(thread);
  if (found == queues.end())
    return [known] { return known; };
  Queue &queue = found->second;
  return [this, &queue, known, count = queue.accesses.size()]() mutable {
    for (; queue.numEnded < count; ++queue.numEnded) {
      Record &record = records[queue.accesses[queue.numEnded]];
      record.end = ordering.tick();
      for (uint32_t chunk : std::exchange(record.sharedChunks, {}))
        shared.complete(describeSharedRead(record.site), chunk, kChunkBytes, queue.agent);
    }
    // A later commit may have ended more of the queue, which this one does not tell of.
    known.seen.resize(std::max<size_t>(known.seen.size(), queue.agent + 1));
    known.seen[queue.agent] = *records[queue.accesses[count - 1]].end + 1;
    return known;
  };
}

llvm::unique_function<bool() const> TensorMemory::watch(unsigned thread) const {
  auto found = queues.find(thread);
  if (found == queues.end())
    return [] { return true; };
  return [&queue = found->second, count = found->second.accesses.size()] {
    return queue.numEnded >= count;
  };
}

} // namespace ridge::emulator
