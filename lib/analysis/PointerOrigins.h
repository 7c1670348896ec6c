#pragma once

#include "dialect/ridge/Ops.h"

#include "llvm/ADT/SmallBitVector.h"

namespace ridge {

/// The kernel parameters that `address` (a pointer, a tile of them or a view) may derive from. A
/// pointer made from an integer may derive from any. Distinct parameters may still overlap.
llvm::SmallBitVector getOrigins(mlir::Value address);

/// Finer than `getOrigins`, for where different parameters are taken not to overlap: the pointers
/// that are loaded from one parameter count as a further parameter, numbered after the kernel's.
llvm::SmallBitVector getSources(mlir::Value address);

/// Whether `address` may be made from an integer, and so lie outside every parameter's buffer.
bool mayComeFromInteger(mlir::Value address);

using PointerTracer = llvm::SmallBitVector (*)(mlir::Value address);

/// The parameters through which `kernel` may write.
llvm::SmallBitVector getWrittenParameters(mlir::func::FuncOp kernel,
                                          PointerTracer trace = getOrigins);

} // namespace ridge
