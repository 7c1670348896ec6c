// A matrix of addresses is *separable* if each is the sum of a part for its row and a part for its
// column, as those of a convolution's windows are. All rows then have the same distances between
// their lanes, so what a nest finds out for each vector can be found out once for a column of them:
//
//     for each block of rows:
//       write the address of each row's first element to a table
//       for each vector of columns:
//         cut its lanes into runs whose elements are adjacent, or two apart
//         for each run, for each row: one masked load

#pragma once

#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// Whether evaluating `tile` performs one load, which is separable, and whose lanes are not known
/// to be adjacent but may well be.
bool hasSeparableLoad(ProgramEmitter &program, mlir::Value tile);

/// `emitFill` for such a tile.
void emitSeparableFill(ProgramEmitter &program, const TileBuffer &buffer, mlir::Value tile,
                       const IterationSpace &space, mlir::ValueRange origin);

} // namespace ridge::cpu
