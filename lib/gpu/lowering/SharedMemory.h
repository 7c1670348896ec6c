#pragma once

#include "lib/gpu/lowering/KernelLowering.h"
#include "lib/gpu/planning/Exchange.h"

namespace ridge::gpu {

/// A tile in shared memory, as one thread addresses it.
class SharedTile {
public:
  /// The tile in an `rgpu.window`.
  SharedTile(KernelLowering &b, mlir::Value window);
  SharedTile(KernelLowering &b, int64_t offset, BitMatrix placement, unsigned elementBytes,
             Bits origin = 0);

  /// The address of element `threads(this thread) XOR index`.
  mlir::Value getAddress(const BitMatrix &threads, Bits index);

  /// The address of element 0.
  mlir::Value getStart() { return getAddress({}, 0); }

  /// Only owners write.
  void write(const Layout &layout, llvm::ArrayRef<mlir::Value> registers);
  Registers read(const Layout &layout, mlir::Type element);

private:
  layout::SharedAccess plan(const Layout &layout, bool mayUseMatrix) const;

  KernelLowering &b;
  int64_t offset;
  /// In bytes; null outside a ring.
  mlir::Value slotOffset;
  BitMatrix placement;
  unsigned elementBytes;
  Bits origin;
  /// The addresses made so far, less their constant part, by what was added to the thread's offset.
  llvm::SmallDenseMap<Bits, mlir::Value> bases;
  BitMatrix threadsOfBases;
};

/// Carries out `exchange` in the scratch memory of `op`, which must be free.
llvm::SmallVector<Registers> exchange(KernelLowering &b, mlir::Operation *op,
                                      const Exchange &exchange, llvm::ArrayRef<Registers> tiles);

} // namespace ridge::gpu
