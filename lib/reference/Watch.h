#pragma once

#include "lib/reference/Program.h"
#include "lib/reference/Tile.h"

namespace ridge::reference {

/// Shows the variables that the front end put in `call` to the launch's inspection, if it watches
/// this program there. lib/frontend/Watchpoint.h describes the call.
void watch(const Program &program, mlir::func::CallOp call, llvm::ArrayRef<SharedTile> tiles);

} // namespace ridge::reference
