#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Prefetches a rectangle of global memory a few cache lines at a time, while a dot computes. The
/// micro-kernels count the chunks of K that they have run, and each chunk from `firstChunk` on
/// prefetches its own few lines.
struct TilePrefetcher {
  /// Covers the rectangle of `shape` that begins at `corner` of the tile that `op` accesses, moved
  /// by `distance` bytes. It aims to finish within `chunks` chunks. Nothing if the rows are not
  /// contiguous.
  static std::optional<TilePrefetcher> of(ProgramEmitter &program, mlir::Operation *op,
                                          const Values &corner, llvm::ArrayRef<int64_t> shape,
                                          mlir::Value distance, int64_t chunks);

  /// Has it end with the last of so many chunks, as far as it can. Padding may leave far fewer than
  /// it was made for, and each then does the share of several.
  void finishWithin(VectorBuilder &code, mlir::Value chunks);
  void prefetch(VectorBuilder &code, mlir::Value chunk) const;
  /// Does what is left of the `copy` after the chunks before this one.
  void finishCopy(VectorBuilder &code, mlir::Value chunk) const;

  /// A pointer, then i64 values.
  mlir::Value start, rowStride, rows, firstChunk, sharesPerChunk, rowShift;
  /// A *share* is `lines` lines from each of `rowsPerShare` rows. A long row has 2^`rowShift`.
  int64_t lines = 1, rowsPerShare = 1;

  /// Unless `source` is null, the first `lines` lines of each row are also packed a few chunks
  /// after their prefetch, each to a panel of its own. Rows that lie a power of two apart would not
  /// all stay in the cache until later, and these moves cost nothing beside the multiply-adds.
  struct Copy {
    mlir::Value source, panels, lines;
    int64_t panelBytes = 0;
  } copy;
};

} // namespace ridge::cpu
