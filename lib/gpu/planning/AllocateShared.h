#pragma once

#include "dialect/gpu/Ops.h"

namespace ridge::gpu {

/// Makes a change to `kernel`. If its shared memory would then be more than the target has, returns
/// false and gives the kernel a copy of its earlier body.
bool changeIfItFits(mlir::func::FuncOp kernel, llvm::function_ref<void()> change);

} // namespace ridge::gpu
