// 8-bit floats on the cards that convert them in hardware, two at a time.

#pragma once

#include "lib/gpu/lowering/KernelLowering.h"

namespace ridge::gpu {

/// The name in PTX of the elements of `type`.
llvm::StringRef getFloat8Name(mlir::Type type);

/// Whether an elementwise op takes or gives 8-bit floats as numbers, and not as mere bits.
bool computesWithFloat8(mlir::Operation *op);

/// The result of such an op; empty unless it is a conversion that the hardware has.
Registers convertFloat8(KernelLowering &b, mlir::Operation *op);

/// The registers of `value` as `f16`, which holds every 8-bit float exactly.
Registers widenFloat8(KernelLowering &b, mlir::Value value);

} // namespace ridge::gpu
