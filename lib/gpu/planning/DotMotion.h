// Moves `wgmma` up and its wait down within a block, as far as their dependences allow.

#pragma once

#include "dialect/gpu/Ops.h"

namespace ridge::gpu {

/// The wait for `dot` if it comes in the same block and leaves nothing in flight; else null.
DotWaitOp getFullWait(AsyncDotOp dot);

/// The buffers in shared memory that `op`, or an op within it, may write.
llvm::SmallVector<mlir::Value> getWrittenBuffers(mlir::Operation *op);

/// Whether `op` starts a copy into a multi-buffer, for a later iteration than the present one.
bool isRefill(mlir::Operation *op);

/// Removes each wait between two dots of which the second only adds to the result of the first.
void chainDots(mlir::Block &block);

/// Moves `dot` ahead of `point`, an earlier op of its block, together with the ops that it depends
/// on. Does nothing, and returns false, if those include `point` or computations on tiles.
bool hoistDot(AsyncDotOp dot, mlir::Operation *point);

/// Moves each wait down to the first op that reads its result or overwrites its operands, and has
/// it leave the later dots in flight. The release of a stage moves with it. Every dot of the block
/// must have a full wait.
void sinkWaits(mlir::Block &block);

/// Goes on after `sinkWaits`: if the wait for the last dot has reached the end of the loop's body,
/// it moves into the next iteration, as far as that can get without the dot.
void waitInNextIteration(mlir::scf::ForOp loop);

} // namespace ridge::gpu
