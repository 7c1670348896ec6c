#pragma once

#include "lib/runtime/HostBuffer.h"

namespace ridge::tuner {

/// Trials cannot be kept from the caller's memory, so none may run. It is no `Error`, so that
/// nothing takes it for the failure of one candidate.
class Uncontained : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Copies of some of the caller's memory, on the same device, for trials to write. Pointers into
/// one region keep their distances and their alignment there. A copy spans its whole region, but
/// takes time and memory only for the pages that it is asked to hold.
class PrivateMemory {
public:
  /// The `zeroed` bytes start as zeros. With `isInPlace` the memory is the tuner's to spoil, so it
  /// serves as its own copy.
  PrivateMemory(Device &device, std::vector<ByteRange> regions, std::vector<ByteRange> zeroed = {},
                bool isInPlace = false);
  PrivateMemory(PrivateMemory &&) = default;

  /// Adds the pages of `addresses` that lie in a region, as the caller's memory has them now, and
  /// returns whether any is new. Copies may move, and need a `reset`. Throws `Uncontained`.
  bool hold(std::vector<ByteRange> addresses);
  /// The part of `span`, which lies in one region, that is held.
  ByteRanges getHeld(ByteRange span) const;

  /// Whether `span` lies in a region.
  bool covers(ByteRange span) const { return find(span) != nullptr; }
  /// The pointer into the copy; `pointer` itself if it is outside every region.
  Argument translate(const Argument &pointer) const;
  /// Keeps the copy that holds `span` from being freed.
  std::shared_ptr<const SparseBuffer> share(ByteRange span) const;

  /// Reads the caller's memory as a trial would first see it.
  void readOriginal(uint64_t address, void *destination, size_t bytes) const;

  /// Notes that the copy which holds `span` may have been written.
  void markChanged(ByteRange span);
  /// Puts the original contents back into the copy that holds `span`, or into all.
  void reset(std::optional<ByteRange> span = std::nullopt);

private:
  struct Region {
    ByteRange place;
    ByteRanges held;
    /// Both start at `origin()`. `original` stays the same while other threads write.
    std::unique_ptr<SparseHostBuffer> original;
    std::shared_ptr<SparseBuffer> copy;
    bool isChanged = false;

    uint64_t origin() const;
    uint64_t shift() const { return copy ? copy->address() - origin() : 0; }
  };

  const Region *find(ByteRange span) const;
  void add(Region &region, const ByteRanges &pages);

  Device &device;
  std::vector<Region> regions;
  ByteRanges zeroed;
  bool isInPlace;
  uint64_t heldBytes = 0;
};

inline ByteRange getSpan(const Argument &pointer) { return {pointer.begin, pointer.end}; }

} // namespace ridge::tuner
