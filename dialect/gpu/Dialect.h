// The rgpu dialect, its attributes and its types.

#pragma once

#include "dialect/layout/Placement.h"
#include "dialect/ridge/Dialect.h"

#include "mlir/IR/TensorEncoding.h"

#include "dialect/gpu/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/gpu/Attributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/gpu/Types.h.inc"

namespace ridge::gpu {

using layout::BitMatrix;
using layout::Bits;
using layout::Layout;

/// The names under which ops of other dialects carry a VectorAttr and a ScratchAttr.
inline constexpr llvm::StringLiteral kVectorAttrName = "rgpu.vector";
inline constexpr llvm::StringLiteral kScratchAttrName = "rgpu.scratch";

/// On an elementwise op: the bits of the index on which its result does not depend.
inline constexpr llvm::StringLiteral kConstantBitsAttrName = "rgpu.constant_bits";

inline constexpr int64_t kMbarrierBytes = 8;

/// Whether `type`, a tile or a view, has a layout.
bool hasLayout(mlir::Type type);
Layout getLayout(mlir::Type type);
inline Layout getLayout(mlir::Value value) { return getLayout(value.getType()); }

LayoutAttr getLayoutAttr(mlir::MLIRContext *context, const Layout &layout);
/// `type`, a tile or a view, in `layout`.
mlir::Type withLayout(mlir::Type type, const Layout &layout);

/// The type of a window for a tile, or for what an address points to.
mlir::Type getWindowType(mlir::Type type);

/// The bits of an index into `whole` that its corner of the shape `part` does not need.
Bits getBitsOutside(llvm::ArrayRef<int64_t> whole, llvm::ArrayRef<int64_t> part);

} // namespace ridge::gpu
