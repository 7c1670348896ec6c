#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace ridge::emulator {

/// What a TMA copy knows of a tensor. On a GPU these 128 bytes are opaque, so the layout is the
/// emulator's own. Axis 0 is the contiguous one, and every field is numbered as in PTX's
/// `tensormap.replace`, which is why all zeros is a valid starting point.
struct TensorMap {
  static constexpr unsigned kMaxRank = 5;

  enum class Element : uint8_t {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    BF16,
    TF32,
    TF32Ftz,
  };

  uint64_t address = 0;
  /// In bytes, for axes 1 and up.
  std::array<uint64_t, kMaxRank - 1> strides = {};
  std::array<uint32_t, kMaxRank> sizes = {}, box = {}, elementStrides = {};
  uint32_t rankMinusOne = 0;
  uint32_t element = 0;
  uint32_t interleave = 0;
  /// 0 for none, then 1, 2 and 3 for spans of 32, 64 and 128 bytes.
  uint32_t swizzle = 0;
  /// 0 fills what is out of bounds with zeros, 1 with NaNs.
  uint32_t fill = 0;
  uint64_t unused = 0;

  unsigned rank() const { return rankMinusOne + 1; }
  unsigned elementBytes() const;
  /// The first rule of `cuTensorMapEncodeTiled` that the map breaks, if any.
  std::optional<std::string> findViolation() const;
};
static_assert(sizeof(TensorMap) == 128);

/// The 16-byte pieces that swizzles move around.
inline constexpr uint32_t kChunkBytes = 16;

/// Where a shared address really lies under a swizzle of `16 << mode` bytes: its 128-byte row's low
/// bits are XORed into the index of the chunk. TMA and wgmma both apply it to whole addresses.
inline uint32_t swizzleAddress(uint32_t address, unsigned mode) {
  return address ^ (address >> 7 & ((1 << mode) - 1)) * kChunkBytes;
}

} // namespace ridge::emulator
