#pragma once

#include "lib/cpu/Program.h"

namespace ridge::cpu {

/// Packs the operands by ordinary nests, so that masks, gathers and conversions fuse into the
/// packing, and calls micro-kernels on them. Rows and columns that are padding are skipped, and so
/// is the end of the depth where both operands are zero.
void emitDot(Program &program, DotOp dot);

} // namespace ridge::cpu
