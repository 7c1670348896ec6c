#pragma once

#include "lib/reference/Program.h"
#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

void print(const Program &program, PrintOp op, llvm::ArrayRef<SharedTile> values);

} // namespace ridge::reference
