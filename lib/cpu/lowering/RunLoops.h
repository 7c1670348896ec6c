// Goes along a row run by run (see `Run`).
//
// The runs come in rounds, from a `RunTable`. A round is done in a few *passes*, each of which is a
// loop over the runs that need it. The first does their whole vectors, in the order of memory, and
// the later ones what is left: under a mask, in narrower vectors or by elements. So no branch
// depends on the kind of a run.

#pragma once

#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Lines.h"
#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// Emits the work of a point at a position, and returns what the loops carry after it.
using PointEmitter =
    llvm::function_ref<Values(const IterationPoint &, mlir::Value position, const Values &carried)>;

/// The rows that have the same runs as some row: from that one up to `end` along `axis`.
struct Band {
  int axis;
  mlir::Value end;
};

/// Emits the positions of `row` in `range`, which lie in its inside zone, in no particular order;
/// and those of the other rows in its `band`. The lines must be long (see `Lines::areLong`).
Values emitRuns(const Lines &lines, const IterationPoint &row, RowRange range,
                std::optional<Band> band, const Nest &nest, const Values &initial,
                PointEmitter emitPoint);

} // namespace ridge::cpu
