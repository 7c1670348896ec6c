// Alias checks at run time, on the address ranges that a launch passes with its pointers.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// How a load and a store overlap, as i1 values. If neither holds, they may overlap in any way.
struct Overlap {
  /// They share no byte.
  mlir::Value isNone;
  /// The update is elementwise and in place: no two positions of the store share an address, and at
  /// each position the load reads just the address that the store writes.
  mlir::Value isExact;
};

/// `loaded` is the result of a load, as the store's nest sees it.
Overlap getOverlap(ProgramEmitter &program, const TileRef &loaded, StoreOp store);

/// Whether the launch says that the buffers of two accesses share no byte, as an i1.
mlir::Value areApart(ProgramEmitter &program, mlir::Operation *a, mlir::Operation *b);
/// The same for two parameters.
mlir::Value areApart(ProgramEmitter &program, unsigned a, unsigned b);
/// Also true if their strides show that they share none this time.
mlir::Value shareNoByte(ProgramEmitter &program, mlir::Operation *a, mlir::Operation *b);

} // namespace ridge::cpu
