// Building blocks for passing a tile through a buffer in shared memory.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/gpu/Features.h"

namespace ridge::gpu {

/// The swizzles of `wgmma` and TMA are functions of the address, and repeat after this many bytes.
inline constexpr int64_t kPanelAlignment = 1024;

/// The shared layout for `value` on its way to `reader`. A tile that comes straight from a load
/// keeps the load's vectors adjacent, so that the pipeliner can copy it asynchronously instead. One
/// that comes from a tensor descriptor gets the layout that TMA writes.
BitMatrix chooseSharedLayout(mlir::Value value, const LinearLayout &reader,
                             const CompileOptions &options);

/// Writes `value` to a new buffer, right after it is computed.
LocalStoreOp storeToShared(mlir::Value value, const BitMatrix &sharedLayout, int64_t alignment);

/// A memdesc for tiles of the type `tile`.
MemDescOp createMemDesc(mlir::OpBuilder &builder, mlir::Location loc, mlir::Value buffer,
                        mlir::Type tile, const BitMatrix &sharedLayout, Bits origin = 0);

/// The same tile in another stage.
mlir::Value cloneMemDesc(mlir::OpBuilder &builder, MemDescOp memDesc, mlir::Value stage);

/// Erases the ops under `root` that have neither a use nor an effect.
void eraseDeadOps(mlir::Operation *root);

} // namespace ridge::gpu
