#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Emits a `cf.assert` whose message is the whole diagnostic.
void emitAssert(ProgramEmitter &program, AssertOp check);

mlir::Value emitClock(VectorBuilder &code);

void emitPrint(ProgramEmitter &program, PrintOp print);

} // namespace ridge::cpu
