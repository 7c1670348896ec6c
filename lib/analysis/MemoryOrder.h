// What the memory order of an atomic asks for.

#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge {

/// Marks a load that a back end has made volatile, though the kernel's author neither asked for
/// that nor waits for it in a loop.
inline constexpr llvm::StringLiteral kPlainInSourceAttrName = "ridge.plain_in_source";

/// Whether the program's later accesses must come after the atomic.
inline bool acquires(MemoryOrder order) {
  return order == MemoryOrder::Acquire || order == MemoryOrder::AcquireRelease;
}

/// Whether the program's earlier accesses must come before the atomic.
inline bool releases(MemoryOrder order) {
  return order == MemoryOrder::Release || order == MemoryOrder::AcquireRelease;
}

} // namespace ridge
