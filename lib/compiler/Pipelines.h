#pragma once

#include "lib/transforms/Backend.h"

namespace ridge {

/// Throws `Error` for the reference target, which is interpreted.
const Backend &getBackend(Target target);

void registerDialects(mlir::DialectRegistry &registry);

/// Makes every pass, and the pipelines `ridge-optimise`, `ridge-to-nvvm` and `ridge-to-cpu`,
/// available by name.
void registerPassesAndPipelines();

} // namespace ridge
