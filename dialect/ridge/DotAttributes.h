// What the author of a kernel has said about the precision of one `ridge.dot`.

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace ridge {

/// Marks a dot that names tf32 itself, and so keeps it whatever the launch's default is.
inline constexpr llvm::StringLiteral kAsksForTF32AttrName = "ridge.asks_for_tf32";

/// Marks a dot of a pair of blocks. Its rhs has half of the columns, and the other block's the
/// rest.
inline constexpr llvm::StringLiteral kPairedAttrName = "ridge.paired";

/// Tensor cores sum this many products of 8-bit floats at once, in fewer bits than fp32 has.
inline constexpr int64_t kFloat8Step = 32;
/// How many of those products may be summed so, before their sum is added in fp32. It is a multiple
/// of `kFloat8Step`, and less than the dot's K.
inline constexpr llvm::StringLiteral kImpreciseDepthAttrName = "ridge.imprecise_depth";

/// 0 if there is no limit.
inline int64_t getImpreciseDepth(mlir::Operation *dot) {
  auto depth = llvm::dyn_cast_if_present<mlir::IntegerAttr>(
      dot->getDiscardableAttr(kImpreciseDepthAttrName));
  return depth ? depth.getInt() : 0;
}

inline void setImpreciseDepth(mlir::Operation *dot, int64_t depth) {
  if (depth)
    dot->setDiscardableAttr(
        kImpreciseDepthAttrName,
        mlir::IntegerAttr::get(mlir::IntegerType::get(dot->getContext(), 64), depth));
}

} // namespace ridge
