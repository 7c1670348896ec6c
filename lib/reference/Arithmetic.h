#pragma once

#include "lib/reference/Tile.h"

#include "mlir/IR/Operation.h"

namespace ridge::reference {

/// The results of an elementwise op, or none if `op` is not one. Only the operands' lanes decide
/// how many lanes come out, so a combiner's scalar ops can run on many elements at once.
///
/// Where MLIR gives poison, this gives a harmless value, since masked-off lanes are computed too:
/// dividing by zero gives zero, long shifts shift everything out, and casts to integers saturate.
llvm::SmallVector<Lanes, 1> evaluateElementwise(mlir::Operation *op,
                                                llvm::ArrayRef<SharedTile> operands);

} // namespace ridge::reference
