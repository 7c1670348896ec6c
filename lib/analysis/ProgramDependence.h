#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace ridge {

/// The values of `kernel` that may differ between programs that are neighbours along `axis` of the
/// grid, in the same iteration of each loop. It is empty if the kernel never reads that id.
llvm::SetVector<mlir::Value> findVaryingAlong(mlir::Operation *kernel, unsigned axis);

} // namespace ridge
