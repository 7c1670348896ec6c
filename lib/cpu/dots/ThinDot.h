#pragma once

#include "lib/cpu/dots/DotOperands.h"

namespace ridge::cpu {

/// Adds the product of a dot with few rows to `result`. Each element of its right operand is used
/// so seldom that packing it would cost more than multiplying it. So these loops evaluate that
/// operand as they go, conversions and all, in the order in which it lies in memory:
///
///     an operand that lies transposed           any other
///     (InnerProducts.cpp)                       (RowUpdates.cpp)
///     for each few columns n:                   for each few steps of K:
///       for each vector of K:                     for each few vectors of columns n:
///         sums[m, n] += a[m, k] * b[n, k]           for each k: sums[m, n] += a[m, k] * b[k, n]
///       result[m, n] += the lanes of the sums       result[m, n] += the sums
void emitThinDot(ProgramEmitter &program, DotOp dot, const ThinDot &plan, const TileBuffer &result);

/// Emits a loop whose dots are *streamed* (see `ThinDot::loop`) if they turn out thin, and calls
/// `emitPlainLoop` for any other case. The kernel's loop moves inside that over the columns:
///
///     for each batch of iterations:
///       copy the left operands of all of them
///       for each few columns n:
///         for each of the iterations, for each vector of K: sums[m, n] += a[m, k] * b[n, k]
///         result[m, n] += the lanes of the sums
void emitLoopOfThinDots(ProgramEmitter &program, mlir::scf::ForOp loop,
                        llvm::function_ref<void()> emitPlainLoop);

} // namespace ridge::cpu
