// An access through a tensor descriptor means the same as any other. Its mark says that the author
// asks for TMA, and so that its rows are probably aligned, whatever the compiler can prove.

#pragma once

#include "mlir/IR/Operation.h"

namespace ridge {

inline constexpr llvm::StringLiteral kDescriptorAttrName = "ridge.descriptor";

inline void markAsDescriptorAccess(mlir::Operation *access) {
  access->setDiscardableAttr(kDescriptorAttrName, mlir::UnitAttr::get(access->getContext()));
}

inline bool isDescriptorAccess(mlir::Operation *access) {
  return access->hasAttr(kDescriptorAttrName);
}

} // namespace ridge
