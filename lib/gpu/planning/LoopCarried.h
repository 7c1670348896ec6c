// What the passes that schedule a loop carry over its back edge.

#pragma once

#include "dialect/gpu/Ops.h"

namespace ridge::gpu {

/// Replaces `loop` by one with more loop-carried values, and returns them. Each is yielded
/// unchanged until `update` says otherwise.
llvm::SmallVector<mlir::Value> carry(mlir::scf::ForOp &loop, mlir::ValueRange initial);
void update(mlir::scf::ForOp loop, mlir::ValueRange variables, mlir::ValueRange next);

/// Removes the loop-carried values with these numbers, which nothing else may use.
void eraseCarried(mlir::scf::ForOp loop, const llvm::BitVector &numbers);

/// The stage after `stage` in a multi-buffer of `length` stages, and whether the index wraps to 0.
std::pair<mlir::Value, mlir::Value> getStageAfter(mlir::OpBuilder &builder, mlir::Location loc,
                                                  mlir::Value stage, int length);

/// All the waits for `wgmma`, if each result is used only as the accumulator of the same dot in the
/// next iteration, and each operand `staysPut` until then; else none. Such dots can stay in flight
/// over the back edge.
llvm::SmallVector<DotWaitOp> findDeferrableWaits(mlir::scf::ForOp loop,
                                                 llvm::function_ref<bool(mlir::Value)> staysPut);

/// Makes each of these waits cover the dot of the previous iteration, and waits for the last dots
/// at `builder`, after the loop.
void deferWaits(mlir::scf::ForOp loop, llvm::ArrayRef<DotWaitOp> waits, mlir::OpBuilder &builder);

/// Gives `stage` back to the producer one iteration later, before `point`, and the last iteration's
/// at `after`. It replaces `loop`, as `carry` does.
void releaseInNextIteration(mlir::scf::ForOp &loop, mlir::Value mbarriers, mlir::Value stage,
                            mlir::Operation *point, mlir::OpBuilder &after);

} // namespace ridge::gpu
