#include "lib/emulator/machine/Request.h"

#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <cstring>

namespace ridge::emulator {

using Kind = SharedAccess::Kind;

/// No host address has all of these bits set.
static constexpr uint64_t kWindows = uint64_t{0xFFFF} << 48;
static constexpr unsigned kNumBanks = 32, kBankBytes = 4;

uint64_t windowOf(Space space) {
  if (space == Space::Shared)
    return kWindows | uint64_t{1} << 32;
  return space == Space::Local || space == Space::Parameter ? kWindows | uint64_t{2} << 32 : 0;
}

/// A call's parameters lie in its frame, and a kernel's above all frames.
static Location locateInFrame(uint32_t address) {
  return {address >= kParameterBase ? Space::Parameter : Space::Local, address};
}

Location locateGeneric(uint64_t address) {
  uint64_t window = address >> 32 << 32;
  if (window == windowOf(Space::Shared))
    return {Space::Shared, address - window};
  if (window == windowOf(Space::Local))
    return locateInFrame(address);
  return {Space::Global, address};
}

Location locate(const Warp &warp, const Address &address, unsigned lane) {
  uint64_t value = warp[address.base][lane] + address.offset;
  switch (address.space) {
  case Space::Shared:
  case Space::Local:
    return {address.space, static_cast<uint32_t>(value), std::nullopt, address.reachesCluster};
  case Space::Parameter:
    return locateInFrame(value);
  case Space::Generic: {
    Location location = locateGeneric(value);
    location.base = address.base;
    location.reachesCluster = address.reachesCluster;
    return location;
  }
  default:
    return {Space::Global, value, address.base};
  }
}

static SharedPlace findPlace(const Warp &warp, unsigned lane, const Location &location,
                             uint32_t bytes, uint32_t alignment) {
  Cluster &cluster = warp.block.cluster;
  // An address with no valid rank is out of the bounds of the block's own memory.
  unsigned rank = location.address >> kRankShift;
  if (rank >= cluster.blocks.size())
    rank = warp.block.rank;
  if (rank != warp.block.rank && !location.reachesCluster)
    warp.fault(lane, "this instruction cannot reach the shared memory of another block");
  SharedPlace place{&cluster.reach(warp, lane, rank),
                    static_cast<uint32_t>(location.address - (rank << kRankShift))};
  place.block->shared.checkRange(warp.site(lane), place.address, bytes, alignment);
  return place;
}

SharedPlace locateInCluster(const Warp &warp, const Address &address, unsigned lane, uint32_t bytes,
                            uint32_t alignment) {
  Location location = locate(warp, address, lane);
  if (location.space != Space::Shared)
    warp.fault(lane, llvm::formatv("the address {0:x} is not in shared memory", location.address));
  return findPlace(warp, lane, location, bytes, alignment);
}

uint32_t locateShared(const Warp &warp, Address address, unsigned lane, uint32_t bytes,
                      uint32_t alignment) {
  address.reachesCluster = false;
  return locateInCluster(warp, address, lane, bytes, alignment).address;
}

uint64_t updateAtomically(std::byte *pointer, unsigned bytes,
                          llvm::function_ref<uint64_t(uint64_t)> change) {
  auto update = [&]<typename T>(T) -> uint64_t {
    std::atomic_ref<T> cell(*reinterpret_cast<T *>(pointer));
    T old = cell.load();
    // An unchanged value is not written, so this also serves to read read-only memory.
    for (T next = change(old); next != old && !cell.compare_exchange_weak(old, next);)
      next = change(old);
    return old;
  };
  if (bytes <= 2)
    return bytes == 1 ? update(uint8_t{}) : update(uint16_t{});
  return bytes == 4 ? update(uint32_t{}) : update(uint64_t{});
}

uint64_t updateAtomically(std::byte *pointer, unsigned bytes,
                          llvm::function_ref<uint64_t(uint64_t)> change,
                          std::optional<LaunchMonitor::Recorder> &recorder) {
  if (!recorder)
    return updateAtomically(pointer, bytes, change);
  auto address = reinterpret_cast<uint64_t>(pointer);
  recorder->lock(address);
  return updateAtomically(pointer, bytes, [&](uint64_t old) {
    uint64_t next = change(old);
    recorder->write(address, bytes, &next);
    return next;
  });
}

Request::~Request() {
  for (Direction direction : {Load, Store})
    tally.sectors[direction] += sectors[direction].size();
  if (sharedLanes)
    tally.bankConflicts += countBankConflicts();
}

/// The banks serve 128 bytes in a pass, so wide accesses go half or a quarter of a warp at a time.
/// Such a phase takes as many passes as its busiest bank has distinct words.
unsigned Request::countBankConflicts() const {
  unsigned unit = std::clamp(bytes, kBankBytes, 16u), lanesPerPhase = kNumBanks * kBankBytes / unit;
  unsigned conflicts = 0;
  for (unsigned first = 0; first < kWarpSize; first += lanesPerPhase) {
    LaneMask phase = sharedLanes & llvm::maskTrailingOnes<LaneMask>(lanesPerPhase) << first;
    std::array<LaneMask, kNumBanks> distinctLanes = {};
    int passes = 1;
    for (unsigned lane : EachLane{phase}) {
      uint32_t cell = sharedAddresses[lane] / unit;
      LaneMask &distinct = distinctLanes[cell % lanesPerPhase];
      bool isNew = true;
      for (unsigned other : EachLane{distinct})
        isNew &= sharedAddresses[other] / unit != cell;
      if (isNew && distinct)
        passes = std::max(passes, std::popcount(distinct) + 1);
      distinct |= isNew ? laneBit(lane) : 0;
    }
    conflicts += passes - 1;
  }
  return conflicts;
}

void Request::countShared(unsigned lane, uint32_t address, Direction direction) {
  sharedLanes |= laneBit(lane);
  sharedAddresses[lane] = address;
  tally.sharedBytes[direction] += bytes;
}

std::byte *Request::accessGlobal(unsigned lane, const Location &location, Direction direction,
                                 unsigned usedBytes) {
  std::byte *pointer = block.plan.global.access(
      {location.address, usedBytes, bytes, direction == Store, location.base}, warp.site(lane),
      block.reporter);
  if (block.programOrder)
    block.programOrder->noteAccess(warp.site(lane), location.address);
  if (!recorder && block.plan.monitor)
    recorder.emplace(*block.record(warp.pc()));
  tally.globalBytes[direction] += usedBytes;
  uint64_t sector = location.address / kSectorBytes;
  if (!llvm::is_contained(llvm::reverse(sectors[direction]), sector))
    sectors[direction].push_back(sector);
  if (direction == Store)
    warp.state.lastStore[lane] = warp.outermostPc(lane);
  return pointer;
}

const std::byte *Request::loadGlobal(unsigned lane, const Location &location, unsigned usedBytes) {
  const std::byte *source = accessGlobal(lane, location, Load, usedBytes);
  if (recorder)
    recorder->load(location.address, usedBytes);
  return source;
}

void Request::checkOffset(unsigned lane, uint64_t offset, size_t size, const char *space) const {
  if (offset + bytes > size)
    warp.fault(lane, llvm::formatv("out-of-bounds access of {0} bytes at offset {1} of {2} "
                                   "memory, which has {3} bytes",
                                   bytes, offset, space, size));
  if (offset % bytes)
    warp.fault(lane, llvm::formatv("misaligned access of {0} bytes at offset {1} of {2} memory",
                                   bytes, offset, space));
}

std::byte *Request::accessLocal(unsigned lane, uint64_t address) {
  std::vector<std::byte> &memory = warp.stacks[lane].memory;
  checkOffset(lane, address, memory.size(), "local");
  return &memory[address];
}

const std::byte *Request::accessParameter(unsigned lane, uint64_t address) {
  checkOffset(lane, address - kParameterBase, block.plan.parameters.size(), "parameter");
  return &block.plan.parameters[address - kParameterBase];
}

const std::byte *Request::loadShared(unsigned lane, const Location &location) {
  auto [owner, address] = findPlace(warp, lane, location, bytes, bytes);
  countShared(lane, address, Load);
  if (order.isStrong)
    if (auto known = owner->published.find(address); known != owner->published.end())
      block.ordering.acquire(warp.id, laneBit(lane), known->second);
  return owner->shared.read({order.isStrong ? Kind::StrongRead : Kind::Read, warp.site(lane)},
                            address, bytes);
}

void Request::storeShared(unsigned lane, const Location &location, const void *value) {
  auto [owner, address] = findPlace(warp, lane, location, bytes, bytes);
  countShared(lane, address, Store);
  owner->shared.write({order.isStrong ? Kind::StrongWrite : Kind::Write, warp.site(lane)}, address,
                      value, bytes);
  if (order.releases || (order.isStrong && (warp.state.fenced & laneBit(lane))))
    block.ordering.release(warp.id, laneBit(lane), owner->published[address]);
  warp.state.lastStore[lane] = warp.outermostPc(lane);
}

/// Lanes that load one address share one transaction, so another block cannot write between them.
const std::byte *Request::loadStrongly(unsigned lane, const Location &location) {
  std::byte *source = accessGlobal(lane, location, Load, bytes);
  if (recorder)
    recorder->load(location.address, bytes);
  auto *known =
      llvm::find_if(found, [&](const auto &entry) { return entry.first == location.address; });
  if (known == found.end()) {
    known = &found.emplace_back();
    known->first = location.address;
    constexpr unsigned kWidest = sizeof(uint64_t);
    for (unsigned done = 0; done < bytes; done += kWidest)
      known->second[done / kWidest] =
          updateAtomically(source + done, std::min(bytes, kWidest), std::identity());
  }
  return reinterpret_cast<const std::byte *>(known->second.data());
}

void Request::load(unsigned lane, const Location &location, void *value) {
  const std::byte *source = nullptr;
  if (location.space == Space::Shared) {
    source = loadShared(lane, location);
  } else if (location.space == Space::Local) {
    source = accessLocal(lane, location.address);
  } else if (location.space == Space::Parameter) {
    source = accessParameter(lane, location.address);
  } else if (order.isStrong) {
    source = loadStrongly(lane, location);
  } else {
    source = loadGlobal(lane, location, bytes);
  }
  std::memcpy(value, source, bytes);
}

void Request::store(unsigned lane, const Location &location, const void *value) {
  if (location.space == Space::Shared)
    return storeShared(lane, location, value);
  if (location.space == Space::Parameter)
    warp.fault(lane, "store to a kernel's parameter");
  std::byte *target = location.space == Space::Local ? accessLocal(lane, location.address)
                                                     : accessGlobal(lane, location, Store, bytes);
  if (recorder && location.space == Space::Global)
    recorder->write(location.address, bytes, value);
  if (uint64_t bits = 0;
      order.isStrong && location.space == Space::Global && bytes <= sizeof bits) {
    std::memcpy(&bits, value, bytes);
    updateAtomically(target, bytes, [&](uint64_t) { return bits; });
    return;
  }
  std::memcpy(target, value, bytes);
}

uint64_t Request::update(unsigned lane, const Location &location,
                         llvm::function_ref<uint64_t(uint64_t)> change) {
  if (location.space == Space::Global) {
    std::byte *target = accessGlobal(lane, location, Store, bytes);
    accessGlobal(lane, location, Load, bytes);
    return updateAtomically(target, bytes, change, recorder);
  }
  if (location.space != Space::Shared)
    warp.fault(lane, "atomics work only on global and shared memory");
  uint64_t old = 0;
  load(lane, location, &old);
  uint64_t next = change(old);
  store(lane, location, &next);
  return old;
}

} // namespace ridge::emulator
