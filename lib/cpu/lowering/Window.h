#pragma once

#include "lib/cpu/lowering/LaneAccess.h"

namespace ridge::cpu {

/// Reads lanes that lie `offsets` elements after `lanes.pointers`, a single pointer. The lanes of a
/// register often lie close together, as in a small table or a mirrored row. Then a *window* of two
/// registers is loaded and permuted, which takes a fraction of a gather's time. Others are
/// gathered.
mlir::Value readThroughWindows(const LaneAccess &lanes, mlir::Value offsets, mlir::Value other);

} // namespace ridge::cpu
