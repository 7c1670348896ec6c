// Where the elements of a tile lie in tensor memory.
//
// A row has a lane, and its elements are packed into consecutive columns. Rows from 128 on start
// over at lane 0, further right. A tile of 64 rows has 16 in each quarter of the lanes. A warp can
// reach only one quarter, that of its number within its warp group.

#pragma once

#include "dialect/gpu/Fragments.h"

namespace ridge::gpu {

inline constexpr int64_t kTensorMemoryLanes = 128;

class Tcgen05MmaOp;

/// Whether the dot's rhs has only this block's half of the columns.
bool isOfPair(Tcgen05MmaOp dot);

int64_t countTensorMemoryColumns(mlir::RankedTensorType tile);

/// The offset of an element's word from the tile's address: its lane times 2^16, plus its column.
Bits locateInTensorMemory(mlir::RankedTensorType tile, Bits index);

/// One copy to tensor memory moves a word of scales for each of 128 rows or columns, and fills this
/// many columns there.
inline constexpr int64_t kScaleCopyColumns = 4;
inline constexpr int64_t kScaleCopyBytes = kTensorMemoryLanes * layout::kWordBytes;

/// The shared layout from which scales are copied. The shape has a multiple of 128 lines, each of
/// whole words. A copy's lines `i`, `i + 32`, `i + 64` and `i + 96` lie side by side, and all the
/// copies of one word come before those of the next.
BitMatrix getScaleLayout(llvm::ArrayRef<int64_t> shape);

inline int64_t countScaleColumns(mlir::RankedTensorType scales) {
  return scales.getNumElements() / kScaleCopyBytes * kScaleCopyColumns;
}

/// The index bits of the rows that the four warps of a group must stand for.
std::array<Bits, 2> getQuarterBits(int64_t rows, int64_t columns);

} // namespace ridge::gpu
