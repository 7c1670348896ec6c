#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

/// Joins programs that lie side by side in memory, one element apart, as those do that each take a
/// column or a single element. Whatever depends on the program's id gets a new last axis, with a
/// position for each program. Returns whether the kernel is of this kind, and has been changed.
bool batchPrograms(mlir::func::FuncOp kernel);

/// The same for the programs along `axis`, however they lie, in batches of up to `width`.
bool batchPrograms(mlir::func::FuncOp kernel, unsigned axis, int64_t width);

} // namespace ridge::cpu
