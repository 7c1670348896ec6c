// Bounds on what the back ends take on, so that an absurd configuration is refused at once instead
// of compiling for minutes. docs/limits.md states them. Both functions throw `OutOfResources`.

#pragma once

#include "lib/core/CompiledKernel.h"

#include "mlir/IR/BuiltinOps.h"

namespace ridge {

/// A GPU thread's code spells out each op once for each element that the thread holds.
void checkUnrolledSize(mlir::ModuleOp optimised, const CompileOptions &options);

/// Each of a CPU's threads allocates the scratch memory.
void checkScratchSize(const CompiledKernel &kernel);

} // namespace ridge
