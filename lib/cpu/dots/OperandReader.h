// Evaluates a dot's operands several rows at a time, which a loop nest cannot do. Thin dots
// multiply what these functions give at once, and other dots pack it.

#pragma once

#include "lib/cpu/lowering/IterationPoint.h"
#include "lib/cpu/planning/DotBlocking.h"

namespace ridge::cpu {

/// The loads that evaluating `tile` performs.
llvm::SmallVector<TileRef> getLoads(ProgramEmitter &program, mlir::Value tile);

/// `lanes`, or fewer if a vector that long would span several runs of adjacent elements of a load.
int64_t limitToRuns(ProgramEmitter &program, mlir::Value tile, int64_t lanes, int64_t least);

/// The rows of a tile from the index `first` up to the row `end`, as far as the column `width`.
struct Rows {
  mlir::Value tile;
  Values first;
  mlir::Value end, width;

  /// Loops along them, without masks as far as it can. There it takes so many `vectors` at a time.
  Values forEachVector(ProgramEmitter &program, int64_t lanes, Values carried,
                       llvm::function_ref<Values(mlir::Value, Zone, const Values &)> body,
                       int64_t vectors = 1) const;
};

/// The lanes of `operand` at `point` as bf16, for an instruction that treats subnormals as zero.
mlir::Value evaluateForPairs(IterationPoint &point, mlir::Value operand);

/// Reads `count` rows of a right operand, from the one at `point` on, and calls `use` with the
/// number and the vector of each *step* (see `DotBlocking`). Each lane of that holds a column's
/// factors side by side. In the inside zone, the rows must be whole words of `fields`.
void readSteps(const IterationPoint &point, const DotBlocking &blocking, int64_t fields,
               int64_t count, llvm::function_ref<void(int64_t, mlir::Value)> use);

} // namespace ridge::cpu
