// Conversions of 16-bit floats for processors that have no instruction for them. LLVM would call
// functions of the compiler's runtime, which a process need not export.

#pragma once

#include "lib/cpu/lowering/VectorBuilder.h"

namespace ridge::cpu {

mlir::Value extendHalfInSoftware(VectorBuilder &code, mlir::Value half);

/// From f32, to nearest even.
mlir::Value roundToHalfInSoftware(VectorBuilder &code, mlir::Value single);

/// The same, giving the bits of a bf16, which LLVM would call a library for, or use an instruction
/// that flushes subnormals.
mlir::Value roundToBFloatInSoftware(VectorBuilder &code, mlir::Value single);

} // namespace ridge::cpu
