#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Lowers a dot the way a BLAS computes a matrix product. With the names that BLIS gives the parts:
///
///     pack the right operand into panels of NR columns     RightOperand
///     for each strip of MC rows:                           DotEmitter::emit
///       pack that strip of the left operand                LeftOperand
///       for each band of MR rows:                          DotEmitter::emitStrip
///         for each block of NR columns:                    MicroKernel, a function of its own
///           for each k: MR x NR sums += outer product      all sums in vector registers
///           add the sums to the accumulator
///
/// `DotBlocking` chooses MR, NR and MC. There is no loop over KC: that is the kernel's own loop
/// over K, whose iterations `ridge-cpu-merge-steps` may have merged. `FastPathPlan` says whether an
/// operand can be read in global memory or kept from an earlier program instead of being packed,
/// and whether the result can be written there.
///
/// Packing is an ordinary loop nest, so masks, gathers and conversions fuse into it. A right
/// operand that has none of those may be packed by the first band instead. Rows and columns that
/// are padding are skipped, and so is the end of K where both operands are zero. If that leaves
/// only a few rows, `emitThinDot` takes over.
void emitDot(ProgramEmitter &program, DotOp dot);

/// Whether `carried` is a loop's accumulator that starts at zero and goes straight to a dot. That
/// dot overwrites it in the first iteration, so it needs its zeros only if the loop makes no
/// iteration.
bool isOverwrittenInFirstIteration(mlir::Value carried);

} // namespace ridge::cpu
