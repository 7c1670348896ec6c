// The block that a user's combine function fills, made fit for a reduction or a scan.

#pragma once

#include "mlir/IR/Operation.h"

namespace ridge::frontend {

template <typename... Ops>
bool contains(mlir::Block &block) {
  auto find = [](mlir::Operation *op) {
    return mlir::isa<Ops...>(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return block.walk(find).wasInterrupted();
}

/// Drops the tiles that the combiner made only to ask for their types, and turns those of one
/// element into scalars. Returns false if a tile is left, or an op that writes or synchronises.
bool makeScalarCode(mlir::Block &combiner);

/// If the combiner adds floats narrower than fp32, makes it take, compute and yield all such floats
/// in fp32. A partial sum in 16 bits would soon be too coarse to take in another element.
void widenSums(mlir::Block &combiner);

} // namespace ridge::frontend
