#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A load sees its whole tile before any later store, yet the two may share a nest when the store
/// cannot overwrite an element before the load has read it. That is checked as the program runs; if
/// it fails, the whole value goes through the arena first.
void emitStore(ProgramEmitter &program, StoreOp store);

} // namespace ridge::cpu
