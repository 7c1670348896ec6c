// Building blocks for passing a tile through a buffer in shared memory.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/core/Target.h"

namespace ridge::gpu {

/// The swizzles of `wgmma` and TMA are functions of the address, and repeat after this many bytes.
inline constexpr int64_t kPanelAlignment = 1024;

/// Whether the target has `stmatrix`.
inline bool canWriteMatrices(const CompileOptions &options) {
  return options.target.computeCapability >= 90;
}

/// The placement for `value` on its way to `reader`. A tile that comes straight from a load keeps
/// the load's vectors together, so that it can be copied asynchronously instead; one that
/// comes from a descriptor is placed as TMA would.
BitMatrix choosePlacement(mlir::Value value, const Layout &reader, const CompileOptions &options);

/// Writes `value` to a new buffer, right after it is computed.
WriteOp stage(mlir::Value value, const BitMatrix &placement, int64_t alignment);

/// A window for tiles of the type `tile`.
WindowOp createWindow(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value buffer,
                      mlir::Type tile, const BitMatrix &placement, Bits origin = 0);

/// Erases the ops under `root` that have neither a use nor an effect.
void eraseDeadOps(mlir::Operation *root);

} // namespace ridge::gpu
