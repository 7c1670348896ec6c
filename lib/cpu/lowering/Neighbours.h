// Looks ahead to the programs that follow this one on its thread.

#pragma once

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Emits the value that `scalar` has when the values that `getLeaf` knows are replaced. Null if it
/// depends on anything else that cannot be recomputed, such as a load.
mlir::Value recompute(VectorBuilder &code, mlir::Value scalar,
                      llvm::function_ref<mlir::Value(mlir::Value)> getLeaf);

/// Finds the programs that this one takes on, and tells the runtime.
void emitJoinPrograms(ProgramEmitter &program, JoinProgramsOp join);

} // namespace ridge::cpu
