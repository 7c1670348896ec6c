#pragma once

#include "lib/cpu/Program.h"

namespace ridge::cpu {

/// Evaluates the sources into the results' buffers, and combines them there in place.
void emitScan(Program &program, ScanOp scan);

} // namespace ridge::cpu
