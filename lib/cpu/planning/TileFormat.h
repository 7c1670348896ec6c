#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace ridge::cpu {

inline constexpr int64_t kCacheLineBytes = 64;

/// How a tile lies in the arena, a thread's scratch memory. Index `i` along an axis adds
/// `i / block * outer + i % block * inner` elements to the offset. Neighbours along the vector axis
/// are adjacent within a block.
struct TileFormat {
  struct Axis {
    int64_t block, inner;
    /// Nothing if the axis is one block.
    std::optional<int64_t> outer;
    bool operator==(const Axis &) const = default;
  };

  static TileFormat rowMajor(mlir::Type element, llvm::ArrayRef<int64_t> shape);
  static TileFormat rowMajor(mlir::Type tile);
  /// A matrix with a cache line between its rows. Rows that lie a power of two apart evict each
  /// other from a cache.
  static TileFormat spacedRows(mlir::Type element, int64_t rows, int64_t columns);
  /// Cuts each matrix into strips of `width` columns, and keeps each strip together.
  static TileFormat panels(mlir::Type element, llvm::ArrayRef<int64_t> shape, int64_t width);

  /// The tile's element type, or a wider one. An i1 takes a byte.
  mlir::Type element;
  llvm::SmallVector<Axis, 4> axes;
  int64_t bytes = 0;

  bool operator==(const TileFormat &) const = default;
};

struct TileBuffer {
  TileFormat format;
  /// From the start of the arena, in bytes.
  int64_t offset = 0;
  /// Null, or an i64 of the lowered code that adds to it.
  mlir::Value shift;

  bool operator==(const TileBuffer &) const = default;
};

} // namespace ridge::cpu
