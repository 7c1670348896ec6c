#pragma once

#include "lib/transforms/Backend.h"

namespace ridge::gpu {

/// Compiles to PTX, through NVVM and LLVM's NVPTX target.
const Backend &getBackend();

/// The passes that decide, for a configured module. They leave whole tiles, so they are cheap.
void buildPlanningPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

} // namespace ridge::gpu
