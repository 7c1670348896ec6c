#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ridge {

/// Does what `ridge-carry-offsets` does, to one loop.
void carryOffsets(mlir::scf::ForOp loop);

} // namespace ridge
