// Goes along a row run by run (see `Run`).
//
// Runs are cut in *rounds*, which fill a table, and a loop does the table's runs one by one. The
// first round cuts them one after another, for one period of the row's divisions. Later rounds
// guess that this pattern repeats, so they can give each lane of a vector a run of its own, and
// check the guess. The divisions for all of those runs then cost as much as those for one vector.

#pragma once

#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Lines.h"
#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// Emits the work of a point at a position, and returns what the loops carry after it.
using PointEmitter =
    llvm::function_ref<Values(const IterationPoint &, mlir::Value position, const Values &carried)>;

/// Emits the positions of `row` in `range`, which lie in its inside zone. The lines must be long
/// (see `Lines::areLong`).
Values emitRuns(const Lines &lines, const IterationPoint &row, RowRange range, const Nest &nest,
                const Values &initial, PointEmitter emitPoint);

} // namespace ridge::cpu
