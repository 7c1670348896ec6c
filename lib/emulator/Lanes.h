// The emulator's unit is a warp: an instruction runs for a set of lanes at once.

#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ridge::emulator {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kWarpsPerGroup = 4;

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

inline LaneMask laneBit(unsigned lane) { return LaneMask{1} << lane; }
inline unsigned firstLane(LaneMask lanes) { return std::countr_zero(lanes); }

/// `for (unsigned lane : EachLane{mask})`
struct EachLane {
  LaneMask remaining;

  EachLane begin() const { return *this; }
  EachLane end() const { return {0}; }
  unsigned operator*() const { return firstLane(remaining); }
  void operator++() { remaining &= remaining - 1; }
  bool operator==(const EachLane &) const = default;
};

/// One register in every lane. A value lies in the low bits, and readers ignore the rest.
using LaneValues = std::array<uint64_t, kWarpSize>;

/// An index into a warp's register file. Literals, addresses of variables and special registers
/// have rows too, filled before the warp starts, so that all operands are read alike.
using Row = uint32_t;

} // namespace ridge::emulator
