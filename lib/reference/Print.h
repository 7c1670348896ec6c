#pragma once

#include "lib/reference/Program.h"
#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

/// `value` is null if the op has none.
void print(const Program &program, PrintOp op, const Tile *value);

} // namespace ridge::reference
