#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

/// If `store` writes a matrix whose rows are shorter than a vector and follow each other without
/// gaps, makes it write one long row. What it stores is computed anew in that shape.
void flattenShortRows(StoreOp store);

} // namespace ridge::cpu
