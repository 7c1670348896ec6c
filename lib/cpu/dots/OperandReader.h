// Evaluates a dot's operands several rows at a time, which a loop nest cannot do. Thin dots
// multiply what these functions give at once, and other dots pack it.

#pragma once

#include "lib/cpu/lowering/Nest.h"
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

  /// The column up to which they lie within the bounds of all loads.
  mlir::Value findInsideEnd(ProgramEmitter &program) const;
  /// Loops along them, without masks as far as it can.
  Values forEachVector(ProgramEmitter &program, int64_t lanes, Values carried,
                       llvm::function_ref<Values(mlir::Value, Zone, const Values &)> body) const;
};

/// The lanes of `operand` at `point` as bf16, for an instruction that treats subnormals as zero.
mlir::Value evaluateForPairs(IterationPoint &point, mlir::Value operand);

/// The lanes of `operand` at `point`, widened to `type`.
mlir::Value evaluateWidened(IterationPoint &point, mlir::Value operand, mlir::Type type);

/// Makes the *steps* (see `DotBlocking`) of a right operand from its rows. Each lane of a step
/// holds a column's factors side by side.
struct StepReader {
  /// `operand` is null for the right operand, or else a left one that lies transposed.
  StepReader(ProgramEmitter &program, const DotBlocking &blocking, mlir::Value operand = {});

  /// The lanes of a row at `point`.
  mlir::Value read(IterationPoint &point) const;
  /// The step of the rows 0, 1, ... that `getRow` gives.
  mlir::Value combine(llvm::function_ref<mlir::Value(int64_t)> getRow) const;

  VectorBuilder &code;
  const DotBlocking &blocking;
  /// What rows are read from, and the type that they are widened to. If they have yet to be rounded
  /// to bf16, `combine` does that.
  mlir::Value tile;
  mlir::Type type;
  bool rounds = false;
};

/// Reads `count` rows of a right operand, from the one at `point` on, and calls `use` with the
/// number and the vector of each step. In the inside zone, the rows must be whole words of
/// `fields`. `operand` is as for a `StepReader`.
void readSteps(const IterationPoint &point, const DotBlocking &blocking, int64_t fields,
               int64_t count, llvm::function_ref<void(int64_t, mlir::Value)> use,
               mlir::Value operand = {});

/// The `SortedFill` for a right operand that lies transposed. It takes a strip of packed words that
/// lies within the bounds of its loads, and leaves the fields in the order in which they come.
mlir::Value unpackStrip(ProgramEmitter &program, DotOp dot, const TileBuffer &buffer,
                        const IterationSpace &strip);

} // namespace ridge::cpu
