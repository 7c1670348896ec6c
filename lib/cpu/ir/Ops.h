// The rcpu dialect. Ops.td describes it.

#pragma once

#include "dialect/ridge/Ops.h"

#include "lib/cpu/ir/Dialect.h.inc"

#define GET_OP_CLASSES
#include "lib/cpu/ir/Ops.h.inc"

namespace ridge::cpu {

inline constexpr llvm::StringLiteral kUpdateAttr = "rcpu.update";

/// How a store combines its value with what memory holds; nothing if it overwrites that.
std::optional<AtomicKind> getUpdateKind(StoreOp store);

inline constexpr llvm::StringLiteral kFloatBitsAttr = "rcpu.float_bits";
inline constexpr llvm::StringLiteral kDelayedAttr = "rcpu.delayed";

} // namespace ridge::cpu
