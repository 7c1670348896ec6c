#pragma once

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A nest finds each element's bin, and a scalar loop counts them.
void emitHistogram(ProgramEmitter &program, HistogramOp histogram);

} // namespace ridge::cpu
