#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A vector that takes a load for each lane, from the pointer that `locate` gives for it.
mlir::Value readEach(VectorBuilder &code, mlir::Type element, int64_t lanes,
                     llvm::function_ref<mlir::Value(int64_t)> locate);

/// Reads or writes the lanes of one vector under a mask, in the best way that the machine has.
/// Where it has no instruction, a short loop visits the active lanes: LLVM would emit a branch for
/// each lane.
struct LaneAccess {
  using Combine = llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)>;

  static bool hasMaskedMoves(const Machine &machine, mlir::Type element);

  /// An i1: whether these bytes, among which all active lanes lie, may be read whole. They may be
  /// more than the kernel reads, but are then on a page of which it reads something.
  mlir::Value isOnMappedPage(mlir::Value start, int64_t bytes) const;

  /// Lanes that are off take their value from `other`.
  mlir::Value read(mlir::Value other) const;
  /// The same for a vector of pointers, by a load for each lane. That is quicker than the gather of
  /// AVX-512, but takes more code.
  mlir::Value readByLane(mlir::Value other) const;
  void write(mlir::Value value) const;
  /// Replaces each element by `combine(element, lane)`. Lanes may share an address, and may then be
  /// combined with each other first.
  void update(mlir::Value value, Combine combine) const;
  /// Writes whole, aligned cache lines with a non-temporal store, or with an ordinary one if some
  /// lane is masked off.
  void writeNonTemporally(mlir::Value value) const;

  ProgramEmitter &program;
  /// A vector of pointers, or a single one to adjacent elements.
  mlir::Value pointers;
  int64_t lanes;
  /// A vector, or a scalar for all lanes.
  mlir::Value mask;
  /// Honoured for a single lane.
  bool isVolatile = false;
  /// Whether an unmasked read takes half a cache line at a time.
  bool isInHalves = false;
};

} // namespace ridge::cpu
