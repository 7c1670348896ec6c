// LLVM knows nothing about inline PTX. So the lowering labels the instructions that the choice of a
// register cap depends on, and the labels travel to LLVM IR as attributes of the calls.

#pragma once

#include "llvm/IR/InstrTypes.h"

namespace ridge::gpu {

enum class InstructionKind : uint8_t {
  /// Has no effects, so LLVM may merge or drop it.
  Pure,
  Other,
  /// A load from global memory that ptxas may delay, as it may not a volatile one.
  GlobalLoad,
  /// Any other access to global memory.
  GlobalAccess,
  Mma,
  /// Any instruction of `wgmma` or `tcgen05`.
  AsyncDot,
};

inline constexpr llvm::StringLiteral kInstructionKindAttrName = "rgpu.instruction";

inline InstructionKind getInstructionKind(const llvm::Value &value) {
  const auto *call = llvm::dyn_cast<llvm::CallBase>(&value);
  auto kind = static_cast<unsigned>(InstructionKind::Other);
  if (call && call->hasFnAttr(kInstructionKindAttrName))
    call->getFnAttr(kInstructionKindAttrName).getValueAsString().getAsInteger(10, kind);
  return static_cast<InstructionKind>(kind);
}

} // namespace ridge::gpu
