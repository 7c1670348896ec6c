#pragma once

#include "lib/gpu/planning/AsyncLoads.h"

namespace ridge::gpu {

/// Adds a second level to the pipeline of `loop`, whose `cp.async` copies are `distance` iterations
/// ahead. The tiles of indices from which it computes their addresses, such as a page table, are
/// themselves copied a further `distance` iterations ahead, in the same groups.
///
/// `indices` are their loads in the loop. `waits` are the pipeline's: in its prologue first, then
/// in and after the loop.
void copyIndicesAhead(mlir::scf::ForOp loop, llvm::ArrayRef<LoadOp> indices, int distance,
                      llvm::ArrayRef<AsyncWaitOp> waits, const CompileOptions &options);

} // namespace ridge::gpu
