#pragma once

#include "lib/cpu/Program.h"

namespace ridge::cpu {

/// Emits a `cf.assert` whose message is the whole diagnostic.
void emitAssert(Program &program, AssertOp check);

void emitPrint(Program &program, PrintOp print);

} // namespace ridge::cpu
