#include "lib/emulator/TensorMap.h"

namespace ridge::emulator {

static constexpr std::array<uint8_t, 13> kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4};

unsigned TensorMap::elementBytes() const { return kElementBytes[element]; }

std::optional<std::string> TensorMap::findViolation() const {
  if (rankMinusOne >= kMaxRank)
    return "its rank must be from 1 to 5";
  if (element >= kElementBytes.size() || swizzle > 3 || fill > 1)
    return "its element type, swizzle or fill mode is unknown";
  if (interleave)
    return "the emulator has no interleaved layouts";
  if (fill && Element(element) < Element::F16)
    return "only floats can be filled with NaN";
  if (address % kChunkBytes)
    return "its base address must be a multiple of 16";
  for (unsigned axis = 0; axis < rank(); ++axis) {
    std::string where = " along axis " + std::to_string(axis);
    if (sizes[axis] == 0)
      return "its size" + where + " is 0";
    if (box[axis] < 1 || box[axis] > 256)
      return "its box" + where + " must have from 1 to 256 elements";
    if (elementStrides[axis] < 1 || elementStrides[axis] > 8)
      return "its element stride" + where + " must be from 1 to 8";
    if (axis && (strides[axis - 1] % kChunkBytes || strides[axis - 1] >> 40))
      return "its stride" + where + " must be a multiple of 16 bytes and below 2^40";
  }
  uint32_t rowBytes = box[0] * elementBytes();
  if (rowBytes % kChunkBytes)
    return "a row of its box must be a multiple of 16 bytes";
  if (swizzle && rowBytes > kChunkBytes << swizzle)
    return "a row of its box is longer than its swizzle";
  return std::nullopt;
}

} // namespace ridge::emulator
