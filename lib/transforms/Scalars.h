// Small builders for the index arithmetic that the transforms write. All fold as they go.

#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/Builders.h"

namespace ridge {

/// An integer constant of `type`, a scalar or a tile.
mlir::Value makeInteger(mlir::ImplicitLocOpBuilder &builder, mlir::Type type, int64_t value);

/// Sign-extends a scalar or a tile to 64 bits.
mlir::Value extendTo64(mlir::ImplicitLocOpBuilder &builder, mlir::Value value);

/// Whether `tile` is a splat or a constant.
bool isSplat(mlir::Value tile);

/// The scalar that fills such a tile.
mlir::Value getSplatScalar(mlir::ImplicitLocOpBuilder &builder, mlir::Value tile);

} // namespace ridge
