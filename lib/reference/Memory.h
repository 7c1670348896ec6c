// Checked access to host memory. A null mask leaves every element on.

#pragma once

#include "lib/reference/Program.h"
#include "lib/reference/Tile.h"

#include "dialect/ridge/Ops.h"

namespace ridge::reference {

Tile makeView(ViewOp op, llvm::function_ref<const Tile &(mlir::Value)> getTile);

Lanes load(const Program &program, LoadOp op, const Tile &address, const Tile *mask,
           const Tile *other);
void store(const Program &program, StoreOp op, const Tile &address, const Tile &value,
           const Tile *mask);
Lanes updateAtomically(const Program &program, AtomicRMWOp op, const Tile &address,
                       const Tile &value, const Tile *mask);
Lanes compareAndSwap(const Program &program, AtomicCASOp op, const Tile &address,
                     const Tile &expected, const Tile &value);

} // namespace ridge::reference
