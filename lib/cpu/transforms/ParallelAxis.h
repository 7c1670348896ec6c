// Axes along which a kernel's elements never meet, and the means to resize and to mask them. The
// analysis works on tiles of pointers, before they are raised to views.

#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/MapVector.h"

namespace ridge::cpu {

/// `start + arange(size)`, of integers or of pointers: the indices of a program's block.
struct BlockRange {
  /// `tile` is the sum itself.
  static std::optional<BlockRange> match(mlir::Value tile);
  /// Also looks through whatever reshapes, broadcasts or extends the sum.
  static std::optional<BlockRange> find(mlir::Value tile);

  mlir::Value tile, start;
  int axis;
  int64_t size;
};

/// `start + arange(size) // fields`: the words of a block whose elements are packed. A `BlockRange`
/// is the case of one field.
struct WordRange {
  /// `tile` is the sum, or the quotient alone; `start` is then null.
  static std::optional<WordRange> match(mlir::Value tile);
  /// The sums that a leaf of a `ParallelAxis` leads to; none if what it gives is the same in every
  /// block. Nothing if it has any other use.
  static std::optional<std::vector<WordRange>> findAll(mlir::OpOperand &leaf, int axis);

  mlir::Value start;
  int axis;
  int64_t size, fields;
};

/// One axis, followed through all the tiles that share it. No op mixes positions along it, so each
/// position is a computation of its own, from loads to stores. The rows of a matrix product are
/// such an axis, and its K is not.
struct ParallelAxis {
  /// Nothing if this axis of `tile` is not parallel.
  static std::optional<ParallelAxis> of(mlir::Value tile, int axis);
  /// The same, but the axis may end in reductions by one op with a neutral element.
  static std::optional<ParallelAxis> upToReductions(mlir::Value tile, int axis);

  /// Gives the axis another `size`. The accesses take only its first `used` positions, and so do
  /// the reductions where that value is known.
  void resize(int64_t size, mlir::Value used) const;

  /// Where the axis lies in a load or a store.
  int getAxisOf(mlir::Operation *access) const { return tiles.lookup(access->getOperand(0)); }
  /// Whether neighbours along the axis are adjacent in memory.
  bool isContiguousIn(mlir::Operation *access) const;
  /// Whether indices along it are taken apart by `//` or `%`.
  bool isDivided() const;
  /// The scalar `n`, if the mask of `access` requires `range < n`; else null.
  mlir::Value findLimit(mlir::Operation *access, const BlockRange &range) const;

  /// Where the axis lies in each tile that varies along it.
  llvm::MapVector<mlir::Value, int> tiles;
  /// Operands that are the same all along the axis, or only count along it. Other axes may share
  /// those, so they are not among the tiles.
  llvm::MapVector<mlir::OpOperand *, int> leaves;
  llvm::SetVector<mlir::Operation *> accesses;
  llvm::SetVector<ReduceOp> reductions;
};

/// `integer` before it was sign-extended, if it was.
mlir::Value stripExtension(mlir::Value integer);

/// The comparisons of integers that must all hold for an element of `mask` to be on, nearest first.
/// The search goes only through the tiles that `mayEnter` accepts.
llvm::SmallVector<mlir::arith::CmpIOp>
findComparisons(mlir::Value mask, llvm::function_ref<bool(mlir::Value)> mayEnter);

/// Whether the way that `tile` is computed shows it to be the same all along `axis`.
bool isUniformAlong(mlir::Value tile, int axis);

/// Builds such a tile, or an `arange` in any shape, anew with another `size` along `axis`.
mlir::Value resizeAlong(mlir::OpBuilder &builder, mlir::Value tile, int axis, int64_t size);

/// The mask `start + i < limit`, for the positions `i` of `tile` along `axis`. A null `start` is
/// zero.
mlir::Value buildBound(mlir::ImplicitLocOpBuilder &builder, mlir::Value tile, int axis,
                       mlir::Value start, mlir::Value limit);

/// The largest of all elements of a tile of signed integers.
mlir::Value buildLargest(mlir::ImplicitLocOpBuilder &builder, mlir::Value tile);

/// Puts `filler` in the place of an operand's elements from position `limit` on along `axis`.
void fillFrom(mlir::OpOperand &operand, int axis, mlir::Value limit, mlir::TypedAttr filler);

/// Turns off the elements of a load or a store unless `start + i < limit`, for their position `i`
/// along `axis`. A null `start` is zero.
void maskFrom(mlir::Operation *access, int axis, mlir::Value start, mlir::Value limit);

} // namespace ridge::cpu
