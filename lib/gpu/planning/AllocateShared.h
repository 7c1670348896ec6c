#pragma once

#include "dialect/gpu/Ops.h"

namespace ridge::gpu {

/// Makes a change to `kernel`. If its shared memory would then be more than the target has, returns
/// false and gives the kernel a copy of its earlier body.
bool changeIfItFits(mlir::func::FuncOp kernel, llvm::function_ref<void()> change);

/// How many programs an SM would hold after a change, by their shared memory and an estimate of
/// their registers. The kernel then gets a copy of its earlier body.
int countProgramsAfter(mlir::func::FuncOp kernel, llvm::function_ref<void()> change);

/// Whether the stages of one pipelined loop alone are more than the target's shared memory. It
/// counts only the tiles that Triton copies ahead too, which it cannot if a mask cuts their words.
bool hasTooManyStages(mlir::Operation *pipelined);

} // namespace ridge::gpu
