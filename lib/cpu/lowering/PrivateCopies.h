// A thread's private copies of the buffers that a kernel updates (see planning/CopyPlan.h). They
// lie one after another. Each begins as the neutral element of its update, and covers its buffer's
// cache lines and the overhang of one vector.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// The private copy of one buffer. Updates that stray beyond it go to the real memory.
struct PrivateCopy {
  /// Nothing if the plan has none for this update.
  static std::optional<PrivateCopy> of(ProgramEmitter &program, StoreOp update);

  /// For each pointer, whether the copy has a place for a vector that begins there.
  mlir::Value covers(VectorBuilder &code, mlir::Value pointers) const;

  /// The i64 addresses that it stands for, without the overhang. `bytes` is 0 if this launch makes
  /// no copies.
  mlir::Value begin, bytes;
  /// The distance in bytes from those addresses to the copy.
  mlir::Value shift;
};

/// Does whichever `ridge_task` is asked for, other than running a program.
void emitCopyTask(ProgramEmitter &program, mlir::Value task);

} // namespace ridge::cpu
