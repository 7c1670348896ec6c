// The ridge dialect and its types. docs/dialect.md is generated from the .td files beside this.

#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"

#include "dialect/ridge/Dialect.h.inc"
#include "dialect/ridge/Enums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/ridge/Types.h.inc"

namespace ridge {

/// The most elements that one tile may have.
inline constexpr int64_t kMaxTileElements = 1 << 20;

/// Whether `type` is a tensor of rank 1 or more, with power-of-two sides, within the size limit.
bool hasTileShape(mlir::Type type);

/// The shape of a tile or a view; empty for a scalar.
llvm::ArrayRef<int64_t> getShape(mlir::Type type);

/// `type`, a scalar or a tile, with another element type.
mlir::Type withElementType(mlir::Type type, mlir::Type element);

/// The type that a load through `address` (a pointer, a tile of them or a view) gives.
mlir::Type getAccessedType(mlir::Type address);

/// The type of a mask for an access through `address`.
mlir::Type getMaskType(mlir::Type address);

/// The size in memory of one element of `type`: 8 for a pointer, 1 for an i1.
unsigned getElementBytes(mlir::Type type);

/// Whether `type` is one of the two 8-bit floats, or a tile of them.
bool isFloat8(mlir::Type type);

} // namespace ridge
