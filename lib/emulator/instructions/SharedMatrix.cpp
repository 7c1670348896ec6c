#include "lib/emulator/instructions/SharedMatrix.h"

#include "lib/emulator/TensorMap.h"
#include "lib/emulator/machine/Request.h"

#include <cstring>

namespace ridge::emulator {

static uint32_t readOffset(uint64_t bits, unsigned position) {
  return (bits >> position & 0x3FFF) << 4;
}

MatrixDescriptor::MatrixDescriptor(uint64_t bits)
    : start(readOffset(bits, 0)), leadingOffset(readOffset(bits, 16)),
      strideOffset(readOffset(bits, 32)), baseOffset(bits >> 49 & 7), swizzle(-(bits >> 62) & 3) {}

uint32_t MatrixDescriptor::locate(unsigned line, unsigned along, bool isTransposed) const {
  unsigned perSpan = 1 << swizzle;
  // The offsets trade places for a transposed operand that is not swizzled.
  bool isSwapped = isTransposed && swizzle == 0;
  uint32_t address = start + (line % 8 * perSpan + along % perSpan) * kChunkBytes +
                     line / 8 * (isSwapped ? leadingOffset : strideOffset) +
                     along / perSpan * (isSwapped ? strideOffset : leadingOffset);
  uint32_t shift = baseOffset << 7;
  return swizzleAddress(address - shift, swizzle) + shift;
}

std::vector<uint32_t> SharedMatrix::read(Warp &warp, Block &owner, const SharedAccess &access,
                                         unsigned first, unsigned count, unsigned stride,
                                         unsigned kStride, float *values) const {
  SharedMemory &shared = owner.shared;
  unsigned width = element.type.bits, usedBytes = perChunk * width / CHAR_BIT;
  std::vector<uint32_t> chunks;
  for (unsigned i = 0; i < count; i += isTransposed ? perChunk : 1) {
    for (unsigned k = 0; k < kDepthBytes / kChunkBytes * perChunk;
         k += isTransposed ? 1 : perChunk) {
      uint32_t address = isTransposed ? descriptor.locate(k, (first + i) / perChunk, true)
                                      : descriptor.locate(first + i, k / perChunk, false);
      shared.checkRange(access.site, address, kChunkBytes, kChunkBytes);
      std::array<std::byte, kChunkBytes + sizeof(uint32_t)> chunk = {};
      std::memcpy(chunk.data(), shared.read(access, address, usedBytes), usedBytes);
      chunks.push_back(address);
      for (unsigned j = 0; j < perChunk; ++j) {
        uint32_t bits = 0;
        std::memcpy(&bits, &chunk[j * width / CHAR_BIT], sizeof bits);
        values[i * stride + k * kStride + j * (isTransposed ? stride : kStride)] =
            element.read<float>(bits >> j * width % CHAR_BIT);
      }
    }
  }
  warp.block.tallies[warp.pc()].sharedBytes[Load] += chunks.size() * kChunkBytes;
  return chunks;
}

} // namespace ridge::emulator
