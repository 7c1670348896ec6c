// Matches a view against what TMA can address, and builds its coordinates.
//
// TMA copies a box of a tensor whose address, sizes and strides are fixed at launch, and fills in
// zeros beyond the sizes. So a bound of the view gives a size and a coordinate:
//
//     a + head * H + (top + i) * K + (k + j)    if top + i < M and j < K - k
//
//     axis           columns   rows   shift
//     size           K         M      as large as may be
//     stride         1         K      16 bytes
//     coordinate     k         top    head * H, in units of 16 bytes
//
// The third axis, the *shift*, takes the rest of the view's base address once the column and the
// row are accounted for. The kernel computes it by subtraction at run time, so batches, heads and
// other axes without a bound need no analysis.
//
// A descriptor whose number of rows only the kernel knows, such as one for each group of a grouped
// GEMM, is *ragged*. Its map has just the rows of one tile. A tile of which `n` rows are on starts
// `n` rows before the end of those, and the shift puts that place at the tile's address.
//
// If the launcher cannot know a descriptor's pointer, stride or number of columns, its map is
// *late*: the kernel makes it, ahead of the loops that do not change those.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/gpu/Features.h"

#include "mlir/IR/IRMapping.h"

namespace ridge::gpu {

/// Tells the author of an access through a descriptor why TMA does not make it.
void remarkOnDescriptor(mlir::Operation *access, llvm::StringRef obstacle);

struct TmaBox {
  struct Axis {
    /// Its position among the view's axes.
    unsigned number = 0;
    /// The size of the matrix, and the same as a product of arguments if it is one.
    mlir::Value limit;
    ProductAttr size;
    /// The coordinate is their sum.
    llvm::SmallVector<mlir::Value, 2> terms;
    /// Whether the view, like TMA, turns off the elements at negative coordinates.
    bool startsAtZero = false;
  };

  /// The coordinates in 64 bits, and a run-time test that they describe the view and lie within
  /// TMA's range.
  struct Position {
    std::array<mlir::Value, 3> coordinates;
    mlir::Value isValid;
  };

  /// Fills in this box from a load or a store. Returns why TMA cannot make the access, or an empty
  /// string if it can. A view qualifies if
  ///
  /// 1. it has two axes longer than one, the one contiguous and at least 16 bytes long, the other
  ///    of at least 8 rows, and neither leftover offsets nor a leftover mask;
  /// 2. its base comes from one pointer argument, unless it is late;
  /// 3. its stride and the limits of its bounds are products of arguments and constants, unless it
  ///    is ragged or late;
  /// 4. each lower bound is that of an index which is not negative, and has an upper one.
  ///
  /// A descriptor's gather or scatter qualifies too, with offsets and a mask that only pick its
  /// rows.
  llvm::StringRef match(mlir::Operation *access);

  /// The shared layout with the widest panels, and so the widest swizzle.
  BitMatrix getSharedLayout() const;
  /// Null unless `sharedLayout` has panels, which is all that TMA can fill.
  TensorMapAttr getMap(const BitMatrix &sharedLayout) const;
  /// What a late map is made from; nothing for another.
  llvm::SmallVector<mlir::Value, 4> getLateOperands() const;
  /// Sets `hasMap`, unless it is set, with code at `builder` or ahead of the loops around it.
  void obtainMap(mlir::OpBuilder &builder, const BitMatrix &sharedLayout);
  /// The longest vectors of `access` that no bound cuts, for the fallback copy.
  VectorAttr getWholeVectors(mlir::Operation *access) const;

  /// Builds the coordinates of the view, with its operands replaced as `values` says. The map must
  /// have been obtained.
  Position locate(mlir::ImplicitLocOpBuilder &builder, const mlir::IRMapping &values) const;
  /// Builds the test for whether TMA can take `coordinate` along one of its three axes.
  mlir::Value isInRange(mlir::ImplicitLocOpBuilder &builder, unsigned axis,
                        mlir::Value coordinate) const;

  /// Builds the numbers of a gather's or a scatter's rows as TMA takes them, with -1 for those that
  /// are off. Null for other boxes.
  mlir::Value buildRows(mlir::OpBuilder &builder, const mlir::IRMapping &values) const;

  /// Builds a view without offsets for the fallback copy, which takes the rows beside it.
  mlir::Value buildPlainView(mlir::OpBuilder &builder, mlir::Value view) const;

  mlir::RankedTensorType tile;
  /// The map starts at `pointer`, from which the view's `base` was advanced.
  mlir::Value pointer, base, stride;
  /// The name of a late map.
  mlir::DistinctAttr late;
  /// Whether the map could be made.
  mlir::Value hasMap;
  Axis columns, rows;
  bool isStore = false;
  /// For a gather or a scatter: a tile of up to 32 bits with the number of each row.
  mlir::Value rowNumbers;
  /// For a ragged box: the view's lower and upper bound on its rows.
  llvm::SmallVector<mlir::Value, 2> raggedRows;
  /// The whole view is off unless each of these booleans holds.
  llvm::SmallVector<mlir::Value> conditions;
};

/// The box of an access through a tensor descriptor, if TMA can make it.
std::optional<TmaBox> findDescriptorBox(mlir::Operation *access, const CompileOptions &options);

} // namespace ridge::gpu
