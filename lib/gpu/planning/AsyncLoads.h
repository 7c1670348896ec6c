// Chooses the loads of a loop that software pipelining turns into asynchronous copies.

#pragma once

#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/planning/AddressSlice.h"
#include "lib/gpu/planning/TmaBox.h"

namespace ridge::gpu {

/// A load that becomes an asynchronous copy, and the memdesc from which its users now read the
/// tile.
struct AsyncLoad {
  LoadOp load;
  MemDescOp memDesc;
  VectorAttr vector;
  /// Set if TMA copies it; `vector` is then that of the fallback.
  std::optional<TmaBox> box;
};

struct PipelinedLoads {
  llvm::SmallVector<AsyncLoad, 2> asyncLoads;
  /// What their addresses and masks need.
  AddressSlice addresses;
};

/// The depth of the pipeline that the kernel asks for in this loop.
int getNumStages(mlir::scf::ForOp loop, const CompileOptions &options);

/// Whether the kernel gets fewer stages than it asks for, rather than too much shared memory. That
/// holds if a loop with a dot computes on a tile that it loads, be it an operand or indices: Triton
/// needs less memory for those, and whatever launches there should launch here.
bool mayTakeFewerStages(mlir::Operation *kernel);

/// Whether the elements that are masked off are zero, which is all that a copy can fill in.
bool fillsWithZeros(LoadOp load);

/// Fills in the memdesc and the vector, given the load and any box. If the load is stored to shared
/// memory in a layout that the copy can write, the copy takes over that buffer; else it gets a new
/// one. The load's other users then read from the buffer.
AsyncLoad redirectToShared(AsyncLoad asyncLoad, const CompileOptions &options);

/// Chooses the loads to copy ahead, and remarks on those that are left out. Each chosen one is left
/// without uses, and its memdesc without a writer. A load qualifies if
///
/// 1. it feeds a dot, takes each thread many instructions beside one, or the loop asks for stages;
/// 2. nothing in the loop may write what it reads, or orders it after another program's writes;
/// 3. it fills with zeros;
/// 4. it can move four aligned bytes or more at a time, or TMA copies it;
/// 5. its address does not depend on what the loop computes in shared memory;
/// 6. every iteration runs it.
///
/// TMA copies it if its view is a TmaBox, and either it goes through a tensor descriptor, or its
/// coordinates are affine in the induction variable, its rows are known to be aligned and `wgmma`
/// reads them straight from shared memory. With fewer than two stages, only loads through
/// descriptors qualify.
PipelinedLoads selectAsyncLoads(mlir::scf::ForOp loop, const CompileOptions &options);

/// The same for those of `indices` that meet conditions 2 to 6 and need no other load. It makes no
/// remarks.
PipelinedLoads selectIndexLoads(mlir::scf::ForOp loop, llvm::ArrayRef<LoadOp> indices,
                                const CompileOptions &options);

/// Starts the `cp.async` of one iteration into `stage`.
void startCopy(mlir::OpBuilder &builder, AsyncLoad asyncLoad,
               const AddressSlice::Iteration &iteration, mlir::Value stage);

/// The loads that a producer can copy: those that feed a dot and meet the other conditions, though
/// TMA's coordinates need not be affine. It changes nothing.
llvm::SmallVector<AsyncLoad, 2> selectProducedLoads(mlir::scf::ForOp loop,
                                                    const CompileOptions &options);

/// Whether nothing in `scope` may write what `load` reads, or orders it after another program's
/// writes.
bool mayReadEarly(mlir::Operation *scope, LoadOp load, PointerTracer trace = getOrigins);

bool hasAffineCoordinates(mlir::scf::ForOp loop, const TmaBox &box);

/// Remarks on the operands that are loaded in a `while` loop, or in a loop that holds another.
void remarkOnOtherLoop(mlir::LoopLikeOpInterface loop, const CompileOptions &options);

} // namespace ridge::gpu
