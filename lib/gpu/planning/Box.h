// A view, as TMA would address it.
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
// The shift is whatever the other two leave of the view's base. The kernel computes it by
// subtraction, so batches, heads and axes without a bound need no analysis.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/core/Target.h"

#include "mlir/IR/IRMapping.h"

namespace ridge::gpu {

/// Whether the target has TMA, and may use it.
bool hasBulkCopies(const CompileOptions &options);

/// Tells the author of an access through a descriptor why TMA does not make it.
void remarkOnDescriptor(mlir::Operation *access, llvm::StringRef obstacle);

struct Box {
  struct Axis {
    /// In the view.
    unsigned number = 0;
    ProductAttr size;
    /// The same as a value of the kernel.
    mlir::Value limit;
    /// The coordinate is their sum.
    llvm::SmallVector<mlir::Value, 2> terms;
    /// Whether the view, like TMA, turns off the elements at negative coordinates.
    bool startsAtZero = false;
  };

  /// The coordinates in 64 bits, and whether they stand for the view and TMA can take them.
  struct Place {
    std::array<mlir::Value, 3> coordinates;
    mlir::Value isValid;
  };

  /// Describes a load or a store, and returns what is in the way, or nothing. A view qualifies if
  ///
  /// 1. it has two axes longer than one, the one contiguous and at least 16 bytes long, the other
  ///    of at least 8 rows, and neither leftover offsets nor a leftover mask;
  /// 2. its base comes from one pointer argument;
  /// 3. its stride and the limits of its bounds are products of arguments and constants;
  /// 4. each lower bound is that of an index which is not negative, and has an upper one.
  llvm::StringRef match(mlir::Operation *access);

  /// The placement with the widest panels.
  BitMatrix getPlacement() const;
  /// Null unless `placement` has panels, which is all that TMA can fill.
  TensorMapAttr getMap(const BitMatrix &placement) const;
  /// The vectors of `access` that no bound cuts, for the copy that stands in for TMA.
  VectorAttr getWholeVectors(mlir::Operation *access) const;

  /// Builds the place of the view that `values` maps this one to.
  Place locate(mlir::ImplicitLocOpBuilder &builder, const mlir::IRMapping &values) const;
  /// Builds the test for whether TMA can take `coordinate` along one of its three axes.
  mlir::Value isInRange(mlir::ImplicitLocOpBuilder &builder, unsigned axis,
                        mlir::Value coordinate) const;

  mlir::RankedTensorType tile;
  mlir::BlockArgument pointer;
  mlir::Value base, stride;
  Axis columns, rows;
  bool isStore = false;
  /// The whole view is off unless each of these booleans holds.
  llvm::SmallVector<mlir::Value> conditions;
};

/// The box of an access whose author asks for TMA and can have it.
std::optional<Box> findDescriptorBox(mlir::Operation *access, const CompileOptions &options);

} // namespace ridge::gpu
