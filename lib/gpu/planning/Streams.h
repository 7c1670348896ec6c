// Which loads of a loop can be copied to shared memory ahead of their trip.

#pragma once

#include "lib/gpu/planning/Box.h"
#include "lib/gpu/planning/RunAhead.h"

namespace ridge::gpu {

/// A load, and the window in which all that used it now find it.
struct Stream {
  LoadOp load;
  WindowOp window;
  VectorAttr vector;
  /// Set if TMA copies it; `vector` is then that of the fallback.
  std::optional<Box> box;
};

struct LoopStreams {
  llvm::SmallVector<Stream, 2> streams;
  /// What their addresses and masks need.
  RunAhead addresses;
};

/// The depth of the pipeline that the kernel asks for in this loop.
int getNumStages(mlir::scf::ForOp loop, const CompileOptions &options);

/// Whether the elements that are masked off are zero, which is all that a copy can fill in.
bool fillsWithZeros(LoadOp load);

/// Completes a stream that has its load and any box. It takes over the buffer to which the load is
/// written, if the copy can fill it, and lets other uses read from there.
Stream detach(Stream stream, const CompileOptions &options);

/// Chooses the loads to copy ahead, and remarks on those that are left out. Each chosen one is left
/// without uses, and its window without a writer. A load qualifies if
///
/// 1. it feeds a dot, or the loop asks for stages;
/// 2. nothing in the loop may write what it reads, or orders it after another program's writes;
/// 3. it fills with zeros;
/// 4. it can move four aligned bytes or more at a time, or TMA copies it;
/// 5. its address does not depend on what the loop computes in shared memory;
/// 6. every trip runs it.
///
/// TMA copies it if its view is a box that moves steadily, and either it goes through a descriptor,
/// or its rows are known to be aligned and `wgmma` reads them as they land. With fewer than two
/// stages only the former qualify.
LoopStreams extractStreams(mlir::scf::ForOp loop, const CompileOptions &options);

/// Remarks on the operands that are loaded in a `while` loop, or in a loop that holds another.
void remarkOnOtherLoop(mlir::LoopLikeOpInterface loop, const CompileOptions &options);

} // namespace ridge::gpu
