#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A load sees its whole tile before any later store, yet the two may share a nest when the store
/// cannot overwrite an element before the load has read it. That is checked as the program runs; if
/// it fails, the whole value goes through the arena first.
void emitStore(ProgramEmitter &program, StoreOp store);

/// Emits only the rows from `begin` up to `end` of a matrix whose loads read other buffers.
void emitStoreOfRows(ProgramEmitter &program, StoreOp store, mlir::Value begin, mlir::Value end);

} // namespace ridge::cpu
