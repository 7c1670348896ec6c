// Computes a matrix anew from its loads, so that no reshape or join has to move its elements. An
// axis that such an op would lengthen is indexed by `i // n` and `i % n` instead.

#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

/// `tile` reshaped to a line or a matrix, if the loads of matrices then only have their elements
/// repeated. Else null.
mlir::Value reindex(mlir::Value tile, llvm::ArrayRef<int64_t> shape);

/// The matrix whose position `n * i + j` along `axis` is position `i` of the `j`th of `n` matrices,
/// under the same condition, and if `n` is a power of two up to `kMaxFields`. It is ready before
/// `user`.
mlir::Value interleaveMatrices(llvm::ArrayRef<mlir::Value> matrices, int axis,
                               mlir::Operation *user);

/// The load of integers, with a place for each element or for several, that a tile is computed
/// from; or null.
LoadOp findWords(mlir::Value tile);

} // namespace ridge::cpu
