#pragma once

#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

/// Sums in `double` and rounds once. It never cuts operands to tf32.
Lanes multiplyMatrices(DotOp op, const Lanes &lhs, const Lanes &rhs, const Lanes &accumulator);

} // namespace ridge::reference
