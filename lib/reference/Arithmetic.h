#pragma once

#include "lib/reference/Numbers.h"
#include "lib/reference/Tile.h"

#include "mlir/IR/Operation.h"

namespace ridge::reference {

/// A unary op gets its operand twice. Results are cut to their width afterwards.
using IntegerRule = uint64_t (*)(Integer, Integer);

/// What the op of this name does to the bits of one element; null if it is no such op.
IntegerRule findIntegerRule(llvm::StringRef name);

/// The result of an elementwise op, or no lanes if `op` is not one that the front end makes or that
/// canonicalisation makes of those. Only the operands' lanes decide how many lanes come out, so a
/// combiner's scalar ops can run on many elements at once.
///
/// Where MLIR gives poison, this gives a harmless value, since masked-off lanes are computed too:
/// dividing by zero gives zero, long shifts shift everything out, and casts to integers saturate.
Lanes evaluateElementwise(mlir::Operation *op, llvm::ArrayRef<SharedTile> operands);

} // namespace ridge::reference
