// Division by a number that is known only at run time, but is the same in all lanes. One real
// division finds its reciprocal, and the rest are multiplications (Granlund and Montgomery, 1994).

#pragma once

#include "lib/cpu/lowering/VectorBuilder.h"

namespace ridge::cpu {

/// The quotient of a scalar or a vector from 0 to 2^31 by the size of a scalar, whose lowest 32
/// bits count. It is 0 for a divisor of 0. A constant divisor must be positive.
mlir::Value divideByMultiplying(VectorBuilder &code, mlir::Value dividend, mlir::Value divisor);

/// Computes `op` on lowered operands, if it is a signed division or remainder of this kind. Else
/// null.
mlir::Value emitUniformDivision(VectorBuilder &code, mlir::Operation *op,
                                mlir::ValueRange operands);

} // namespace ridge::cpu
