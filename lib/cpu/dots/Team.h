// Threads that each take some columns of a decoding dot read short pieces of its weights' rows, and
// the processor fetches far beyond the end of each. So a *team* of threads may share out K instead.
// Each *member* runs the same joined program, but only its own iterations of the loop that
// `FastPathPlan::getTeamLoop` gives:
//
//     all that comes before the loop, which only reads
//     its share of the iterations, from zero sums unless it is the first member
//     leave the sums in the team's memory
//     if it is the last to do so:
//       add those of all members, in their order
//       all that comes after the loop
//
// None waits for another, and the result does not depend on who is last.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Emits that `loop` and the rest of the kernel. If the runtime only asks whether a team pays, the
/// code answers that instead.
void emitTeamLoop(ProgramEmitter &program, mlir::scf::ForOp loop,
                  llvm::function_ref<void()> emitLoop, llvm::function_ref<void()> emitRest);

/// To be emitted once the loop's sums have their initial values. Returns the range of its counter,
/// as i64 values, that this thread is to do.
std::pair<mlir::Value, mlir::Value> takeShare(ProgramEmitter &program, mlir::scf::ForOp loop);

} // namespace ridge::cpu
