// The memory through which a producer passes tiles to the consumers.
//
// A *ring* is one or more multi-buffers with two mbarriers for each stage: one whose phase ends
// when the stage is full, and one whose phase ends when it is empty again. Each side goes round the
// ring for the whole kernel, so the producer runs ahead into the next loop or the next tile.
//
//     producer                              consumers
//     %s = ring_wait %empty starts_open     %s = ring_wait %full
//     tma_load to stage %s on %full[%s]     ... read stage %s ...
//                                           mbarrier_arrive %empty[%s]

#pragma once

#include "lib/gpu/planning/AsyncLoads.h"
#include "lib/gpu/planning/KernelSlice.h"

namespace ridge::gpu {

/// Loads of one loop that the consumers first read at the same op, and so wait for together.
struct LoadGroup {
  llvm::SmallVector<AsyncLoad, 2> loads;
  /// The mbarriers of their ring.
  mlir::Value full, empty;

  bool usesTma() const { return llvm::any_of(loads, isBoxed); }
  bool usesCpAsync() const { return !llvm::all_of(loads, isBoxed); }
  static bool isBoxed(const AsyncLoad &load) { return load.box.has_value(); }
};

/// A loop of the consumers. Its groups are in the order in which it reads them.
struct FedLoop {
  mlir::scf::ForOp loop;
  llvm::SmallVector<LoadGroup, 2> groups;
};

/// Tells apart the accesses that a producer's loads and late stores may pass. Tables of pointers
/// often lead to the same matrices, so they count as different parameters only in a kernel whose
/// author has asked for a producer, and not the tuner or `flatten`.
PointerTracer getTracer(mlir::func::FuncOp kernel);

/// A box needs one thread, but `cp.async` and a gather a whole warp group.
int countProducerWarps(llvm::ArrayRef<FedLoop> loops);

/// Fills `producer` with a clone of `slice`, which lies in `kernel`, and turns its loads into
/// copies.
void buildProducer(RoleOp producer, mlir::Block &kernel, const KernelSlice &slice,
                   llvm::ArrayRef<FedLoop> loops);

/// Fits the layouts in a clone of the consumers' code to the role's own warps. The highest bits of
/// a warp's number go, and what they stood for moves to registers.
void spreadOverFewerWarps(RoleOp role);

/// The most registers that a thread of the consumers can get beside the other roles.
int getConsumerRegisterLimit(RoleOp consumers);

} // namespace ridge::gpu
