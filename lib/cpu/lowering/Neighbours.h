// Looks ahead to the programs that follow this one on its thread.

#pragma once

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Emits the value that `scalar` has when the values that `getLeaf` knows are replaced. Null if it
/// depends on anything else that cannot be recomputed, such as a load.
mlir::Value recompute(VectorBuilder &code, mlir::Value scalar,
                      llvm::function_ref<mlir::Value(mlir::Value)> getLeaf);

/// Emits the program that the runtime asks for, by `emitOne`. If that may be brief, it goes in a
/// loop that runs the next ones too, which spares each a call and all that they have in common.
void emitPrograms(ProgramEmitter &program, llvm::function_ref<void()> emitOne);

/// Finds the programs that this one takes on, and tells the runtime.
void emitJoinPrograms(ProgramEmitter &program, JoinProgramsOp join);

} // namespace ridge::cpu
