// Which loads of a loop can be copied to shared memory ahead of their trip.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/core/Target.h"
#include "lib/gpu/planning/RunAhead.h"

namespace ridge::gpu {

/// A load, and the window in which all that used it now find it.
struct Stream {
  LoadOp load;
  WindowOp window;
  VectorAttr vector;
};

struct LoopStreams {
  llvm::SmallVector<Stream> streams;
  /// What their addresses and masks need.
  RunAhead addresses;
};

/// The depth of the pipeline that the kernel asks for in this loop.
int getNumStages(mlir::scf::ForOp loop, const CompileOptions &options);

/// Chooses the loads to copy ahead, and remarks on those that are left out. Each chosen one is left
/// without uses, and its window without a writer. A load qualifies if
///
/// 1. it feeds a dot, or the loop asks for stages;
/// 2. nothing in the loop may write what it reads, or orders it after another program's writes;
/// 3. masked-off elements are zero, which is all that a copy can fill in;
/// 4. it can move four aligned bytes or more at a time;
/// 5. its address does not depend on what the loop computes in shared memory;
/// 6. every trip runs it.
LoopStreams extractStreams(mlir::scf::ForOp loop, const CompileOptions &options);

} // namespace ridge::gpu
