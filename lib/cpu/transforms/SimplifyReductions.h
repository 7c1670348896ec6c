#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

/// Turns maxima and minima that are spelled with `tl.where` into the ops for them, which other
/// passes know, and takes those of narrow integers before they are widened.
void simplifyReductions(mlir::Operation *kernel);

} // namespace ridge::cpu
