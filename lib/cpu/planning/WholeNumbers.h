#pragma once

#include "mlir/IR/Value.h"

namespace ridge::cpu {

/// The largest magnitude in a tile of signed integers, or in one of floats before it is rounded, if
/// that holds only whole numbers. Else infinity. Quantised weights are small whole numbers.
double getLargestWhole(mlir::Value tile);

/// The largest element of a tile of integers, taken as unsigned.
uint64_t getLargestUnsigned(mlir::Value integers);

} // namespace ridge::cpu
