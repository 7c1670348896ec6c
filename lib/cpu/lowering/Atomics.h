// Every atomic that changes memory holds the locks of the pages that it touches (see
// runtime/entry_point.h). That lets an update, whose old values nobody reads, be plain vector code.

#pragma once

#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// For `ridge.atomic_rmw` and `ridge.atomic_cas`, one element at a time. Scalars, swaps that
/// compare and the scope `sys` use the processor's own atomic instructions.
void emitAtomic(ProgramEmitter &program, mlir::Operation *atomic);

/// What `update` leaves in memory that held `old`.
mlir::Value applyUpdate(ProgramEmitter &program, StoreOp update, mlir::Value old,
                        mlir::Value operand);

/// Whether each row of an update lies in one piece and is long, so that it can lock just its own
/// pages. Any other update takes all locks, once.
bool locksRows(const KernelPlan &plan, StoreOp update);

/// Whether the value of an update takes so much work that it is computed before any lock is taken.
bool isComputedFirst(const KernelPlan &plan, StoreOp update);

/// Emits `nest`, whose store is an update by the lanes that `getValue` gives.
void emitUpdate(ProgramEmitter &program, Nest nest,
                llvm::function_ref<mlir::Value(IterationPoint &)> getValue);

} // namespace ridge::cpu
