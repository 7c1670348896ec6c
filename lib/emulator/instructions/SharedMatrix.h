// An operand that `wgmma` or `tcgen05` reads from shared memory through a matrix descriptor.

#pragma once

#include "lib/emulator/instructions/Fragments.h"
#include "lib/emulator/machine/SharedMemory.h"

namespace ridge::emulator {

/// Every such instruction is this deep along k, whatever its type.
inline constexpr unsigned kDepthBytes = 32;

/// Where a matrix lies in shared memory. It is made of core matrices of eight 16-byte chunks.
struct MatrixDescriptor {
  explicit MatrixDescriptor(uint64_t bits);

  /// Chunk `along` of line `line`. Lines run along k, or in a transposed operand along m or n.
  uint32_t locate(unsigned line, unsigned along, bool isTransposed) const;

  uint32_t start, leadingOffset, strideOffset, baseOffset;
  /// Numbered as in a tensor map.
  unsigned swizzle;
};

struct SharedMatrix {
  /// Reads `count` rows of A or columns of B, from `first` on in the memory of `owner`, and returns
  /// the chunks that it read. Element `k` of the `i`-th goes to `values[i * stride + k * kStride]`.
  std::vector<uint32_t> read(Warp &warp, Block &owner, const SharedAccess &access, unsigned first,
                             unsigned count, unsigned stride, unsigned kStride,
                             float *values) const;

  MatrixDescriptor descriptor;
  const MatrixElement &element;
  bool isTransposed = false;
  /// Elements of fewer than 8 bits may fill only the start of each chunk.
  unsigned perChunk = 128 / element.type.bits;
};

} // namespace ridge::emulator
