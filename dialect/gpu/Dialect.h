// The rgpu dialect, its attributes and its types.

#pragma once

#include "dialect/layout/SharedLayout.h"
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
using layout::LinearLayout;
using layout::ThreadBlock;

/// The names under which ops of other dialects carry a VectorAttr and a ScratchAttr.
inline constexpr llvm::StringLiteral kVectorAttrName = "rgpu.vector";
inline constexpr llvm::StringLiteral kScratchAttrName = "rgpu.scratch";

/// On an elementwise op: the bits of the index on which its result does not depend.
inline constexpr llvm::StringLiteral kConstantBitsAttrName = "rgpu.constant_bits";

/// On an `rgpu.local_alloc` whose stages do not depend on `num_stages`.
inline constexpr llvm::StringLiteral kFixedStagesAttrName = "rgpu.fixed_stages";

inline constexpr int64_t kMbarrierBytes = 8;
inline constexpr int kWarpsPerGroup = 4;

/// Whether `type`, a tile or a view, has a layout.
bool hasLayout(mlir::Type type);
LinearLayout getLayout(mlir::Type type);
inline LinearLayout getLayout(mlir::Value value) { return getLayout(value.getType()); }

LinearLayoutAttr getLayoutAttr(mlir::MLIRContext *context, const LinearLayout &layout);
/// `type`, a tile or a view, in `layout`.
mlir::Type withLayout(mlir::Type type, const LinearLayout &layout);

/// The type of a memdesc for a tile, or for what an address points to.
mlir::Type getMemDescType(mlir::Type type);

/// The bits of an index into the shape `whole` that say in which sub-tile of the shape `part` the
/// element lies.
Bits getBitsOutside(llvm::ArrayRef<int64_t> whole, llvm::ArrayRef<int64_t> part);

} // namespace ridge::gpu
