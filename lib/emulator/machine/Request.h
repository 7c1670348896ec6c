#pragma once

#include "lib/emulator/decode/Decoder.h"
#include "lib/emulator/machine/Cluster.h"

namespace ridge::emulator {

/// An address in a definite space.
struct Location {
  Space space = Space::Global;
  uint64_t address = 0;
  /// The register that it came from.
  std::optional<Row> base;
  bool reachesCluster = false;
};

/// An address in one block's shared memory, without the bits of its rank.
struct SharedPlace {
  Block *block = nullptr;
  uint32_t address = 0;
};

/// Where a space starts among generic addresses. Global and constant addresses are generic already.
uint64_t windowOf(Space space);
Location locateGeneric(uint64_t address);
Location locate(const Warp &warp, const Address &address, unsigned lane);
/// The lane's address, checked to be `bytes` of shared memory at a multiple of `alignment`.
SharedPlace locateInCluster(const Warp &warp, const Address &address, unsigned lane, uint32_t bytes,
                            uint32_t alignment);
/// The same for an instruction that works only on the block's own memory.
uint32_t locateShared(const Warp &warp, Address address, unsigned lane, uint32_t bytes,
                      uint32_t alignment);

/// Applies `change` atomically for the host, where other blocks run on other threads, and returns
/// the old value.
uint64_t updateAtomically(std::byte *pointer, unsigned bytes,
                          llvm::function_ref<uint64_t(uint64_t)> change);
/// The same, and tells `recorder` of it.
uint64_t updateAtomically(std::byte *pointer, unsigned bytes,
                          llvm::function_ref<uint64_t(uint64_t)> change,
                          std::optional<LaunchMonitor::Recorder> &recorder);

struct MemoryOrder {
  /// Atomic or volatile.
  bool isStrong = false;
  bool releases = false, acquires = false;
};

enum Direction : uint8_t { Load, Store };

/// The accesses that the lanes of a warp make in one instruction, each of the same size. They are
/// checked as they come, and counted together when the request ends.
class Request {
public:
  Request(Warp &warp, unsigned bytes, MemoryOrder order = {})
      : warp(warp), block(warp.block), bytes(bytes), order(order) {}
  Request(const Request &) = delete;
  Request &operator=(const Request &) = delete;
  ~Request();

  void load(unsigned lane, const Location &location, void *value);
  void store(unsigned lane, const Location &location, const void *value);
  /// Replaces a value of at most 8 bytes in one step, and returns the old one.
  uint64_t update(unsigned lane, const Location &location,
                  llvm::function_ref<uint64_t(uint64_t)> change);

  /// Checks and counts the first `usedBytes` of a global load that the caller then makes.
  const std::byte *loadGlobal(unsigned lane, const Location &location, unsigned usedBytes);
  /// Counts a shared access that the caller makes.
  void countShared(unsigned lane, uint32_t address, Direction direction);

private:
  std::byte *accessGlobal(unsigned lane, const Location &location, Direction direction,
                          unsigned usedBytes);
  const std::byte *loadShared(unsigned lane, const Location &location);
  void storeShared(unsigned lane, const Location &location, const void *value);
  const std::byte *loadStrongly(unsigned lane, const Location &location);
  std::byte *accessLocal(unsigned lane, uint64_t address);
  const std::byte *accessParameter(unsigned lane, uint64_t address);
  void checkOffset(unsigned lane, uint64_t offset, size_t size, const char *space) const;
  unsigned countBankConflicts() const;

  Warp &warp;
  Block &block;
  Tally &tally = block.tallies[warp.pc()];
  unsigned bytes;
  MemoryOrder order;
  /// From the first access to global memory on, if those are monitored.
  std::optional<LaunchMonitor::Recorder> recorder;
  std::array<llvm::SmallVector<uint64_t, kWarpSize>, 2> sectors;
  /// What strong loads from global memory have found so far, by address.
  llvm::SmallVector<std::pair<uint64_t, std::array<uint64_t, 2>>, 1> found;
  LaneMask sharedLanes = 0;
  std::array<uint32_t, kWarpSize> sharedAddresses;
};

inline constexpr unsigned kSectorBytes = 32;

} // namespace ridge::emulator
