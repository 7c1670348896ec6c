#include "lib/runtime/LaunchMonitor.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace ridge {

using Kind = GlobalAccess::Kind;

static bool areRacesWanted() {
  llvm::StringRef setting = std::getenv("RIDGE_CHECK_RACES");
  if (!llvm::is_contained({"", "0", "1"}, setting))
    throw Error("RIDGE_CHECK_RACES is '" + setting + "'; it must be 0 or 1");
  return setting != "0";
}

/// A comparison of a known size is one instruction, and one of any other size is a call.
static bool areEqual(const void *a, const void *b, uint64_t bytes) {
  switch (bytes) {
  case 1:
    return std::memcmp(a, b, 1) == 0;
  case 2:
    return std::memcmp(a, b, 2) == 0;
  case 4:
    return std::memcmp(a, b, 4) == 0;
  case 8:
    return std::memcmp(a, b, 8) == 0;
  default:
    return std::memcmp(a, b, bytes) == 0;
  }
}

LaunchMonitor::LaunchMonitor(Grid grid, std::vector<CheckedArray> given, bool isSynchronised,
                             Describe describe, const Inspection *inspection)
    : grid(grid), arrays(std::move(given)), describe(std::move(describe)), inspection(inspection),
      isSynchronised(isSynchronised), checksRaces(areRacesWanted() && grid.numPrograms() > 1 &&
                                                  (!inspection || inspection->checksRaces)),
      checksGaps(inspection && inspection->warn &&
                 llvm::any_of(arrays, [](const CheckedArray &array) {
                   return array.isWritten && !array.axes.empty();
                 })) {
  std::vector<ByteRange> written, others;
  for (const CheckedArray &array : arrays)
    (array.isWritten ? written : others).push_back({array.argument.begin, array.argument.end});
  unwritten = subtract(unite(std::move(others)), unite(std::move(written)));
}

/// Arguments may overlap. The best is one that is written and has an element there.
const CheckedArray *LaunchMonitor::findArray(uint64_t address) const {
  auto rank = [&](const CheckedArray &array) {
    return std::tuple(array.spans(address), array.isWritten, array.holds(address));
  };
  auto best = std::ranges::max_element(arrays, {}, rank);
  return best != arrays.end() && best->spans(address) ? &*best : nullptr;
}

void LaunchMonitor::checkForGap(const GlobalAccess &access, int64_t program, ByteRange range) {
  for (uint64_t address = range.begin; address < range.end;) {
    const CheckedArray *array = findArray(address);
    if (!array)
      return;
    if (array->holds(address)) {
      address += array->elementBytes;
      continue;
    }
    if (std::lock_guard lock(mutex); warnedSites.insert(access.site).second)
      inspection->warn(describe(
          access.site, llvm::formatv("write into a gap of a view: {0} lies between the view's own "
                                     "elements, in {1}; check the strides and the mask",
                                     array->describeElement(address),
                                     describeProgram(grid.programId(program)))));
    return;
  }
}

void LaunchMonitor::report(const GlobalAccess &access, int64_t program, uint64_t address,
                           const AccessEvent &other) const {
  static constexpr std::array kVerbs = {"reads it", "writes it", "updates it atomically"};
  auto tell = [&](const GlobalAccess &one, int64_t index) {
    return describeProgram(grid.programId(index)) + " " + kVerbs[llvm::to_underlying(one.kind)];
  };
  const CheckedArray *array = findArray(address);
  std::string element =
      array ? array->describeElement(address) : llvm::formatv("address {0:x}", address).str();
  Message fault =
      describe(access.site,
               llvm::formatv("race between programs on {0}: {1}, {2}, and nothing orders the two",
                             element, tell(access, program), tell(*other.access, other.program)));
  fault.notes.push_back(describe(other.access->site, tell(*other.access, other.program) + " here"));
  throw KernelFault(fault);
}

LaunchMonitor::Program::Program(LaunchMonitor &monitor, int64_t index)
    : monitor(monitor), memory(monitor.borrowMemory()),
      history(index, monitor.isSynchronised ? &monitor.clock : nullptr, *memory) {}

LaunchMonitor::Program::~Program() {
  std::lock_guard lock(monitor.mutex);
  monitor.idleMemory.push_back(std::move(memory));
}

std::unique_ptr<llvm::BumpPtrAllocator> LaunchMonitor::borrowMemory() {
  std::lock_guard lock(mutex);
  return idleMemory.empty() ? std::make_unique<llvm::BumpPtrAllocator>()
                            : idleMemory.pop_back_val();
}

LaunchMonitor::Recorder::Recorder(Program &program, const GlobalAccess &access)
    : monitor(program.monitor), history(program.history), access(access) {
  history.beginOp();
}

void LaunchMonitor::Recorder::lock(uint64_t address) {
  if (!monitor.checksRaces || (page && pageNumber == address / kPageBytes))
    return;
  pageNumber = address / kPageBytes;
  Shard &shard = monitor.shards[pageNumber % monitor.shards.size()];
  // A thread never holds two locks.
  shardLock = {};
  shardLock = std::unique_lock(shard.mutex);
  page = &shard.pages[pageNumber];
}

void LaunchMonitor::Recorder::write(uint64_t address, uint64_t bytes, const void *value) {
  if (monitor.checksGaps)
    monitor.checkForGap(access, history.program, {address, address + bytes});
  if (monitor.checksRaces)
    record({address, address + bytes}, static_cast<const std::byte *>(value));
}

/// Cells start as large as the array's elements, and are split until `range` is made of whole ones.
void LaunchMonitor::Recorder::fitCells(ByteRange range) {
  if (page->cells.empty()) {
    const CheckedArray *array = monitor.findArray(range.begin);
    page->cellShift = llvm::Log2_32(array ? array->elementBytes : 1);
    page->cells.resize(kPageBytes >> page->cellShift);
  }
  unsigned shift = std::countr_zero(range.begin | range.end);
  if (shift >= page->cellShift)
    return;
  std::vector<const AccessEvent *> cells(kPageBytes >> shift);
  for (auto [index, cell] : llvm::enumerate(cells))
    cell = page->cells[index >> (page->cellShift - shift)];
  *page = {shift, std::move(cells)};
}

void LaunchMonitor::Recorder::record(ByteRange range, const std::byte *value) {
  if (!value && (!page || pageNumber != range.begin / kPageBytes))
    for (ByteRange array : monitor.unwritten)
      if (array.contains(range))
        return void(skipped = array);

  auto differs = [&](uint64_t address, uint64_t bytes) {
    return value &&
           !areEqual(value + (address - range.begin), reinterpret_cast<void *>(address), bytes);
  };
  auto advance = [&](uint64_t address, bool changes) {
    const AccessEvent *&cell = page->cells[address % kPageBytes >> page->cellShift];
    auto &step = lastSteps[changes];
    try {
      if (!step || step->first != cell)
        step = {cell, history.add(cell, access, changes)};
    } catch (const Race &race) {
      monitor.report(access, history.program, address, *race.other);
    }
    cell = step->second;
  };
  lock(range.begin);
  bool changesAny = differs(range.begin, range.size());
  bool isOneCell = !page->cells.empty() && range.size() == uint64_t{1} << page->cellShift &&
                   (range.begin & (range.size() - 1)) == 0;
  if (isOneCell)
    return advance(range.begin, changesAny);
  // An atomic is one event for all its cells.
  bool isWhole = access.kind == Kind::Atomic;
  for (uint64_t address = range.begin; address < range.end; address += 1 << page->cellShift) {
    if (address == range.begin || address % kPageBytes == 0) {
      lock(address);
      fitCells(range);
    }
    advance(address, changesAny && (isWhole || differs(address, 1 << page->cellShift)));
  }
}

} // namespace ridge
