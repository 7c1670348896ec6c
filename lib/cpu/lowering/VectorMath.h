#pragma once

#include "lib/cpu/Machine.h"
#include "lib/cpu/lowering/VectorBuilder.h"

namespace ridge::cpu {

/// Calls the vector form of the C function `name` on each register of `operands`, which are f32 or
/// f64. Null if the C library has none. glibc keeps them in libmvec, which `-lm` links too.
mlir::Value callVectorMath(VectorBuilder &code, const Machine &machine, llvm::StringRef name,
                           mlir::ValueRange operands);

} // namespace ridge::cpu
