// Checked access to host memory.

#pragma once

#include "lib/reference/Program.h"
#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

/// Gives the contents of an op's operand, or null for an optional one that is left out.
using OperandReader = llvm::function_ref<const Tile *(mlir::Value)>;

Tile makeView(ViewOp op, OperandReader get);

Lanes load(const Program &program, LoadOp op, OperandReader get);
void store(const Program &program, StoreOp op, OperandReader get);
Lanes updateAtomically(const Program &program, AtomicRMWOp op, OperandReader get);
Lanes compareAndSwap(const Program &program, AtomicCASOp op, OperandReader get);

} // namespace ridge::reference
