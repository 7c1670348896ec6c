// The front end expands inline PTX for devices that are no GPU. Where it cannot, the op stays and
// says why, so that a kernel can still be analysed, and is refused only by a device that needs it.

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace ridge {

inline constexpr llvm::StringLiteral kHostObstacleAttrName = "ridge.host_obstacle";

inline void setHostObstacle(mlir::Operation *assembly, llvm::StringRef reason) {
  assembly->setDiscardableAttr(kHostObstacleAttrName,
                               mlir::StringAttr::get(assembly->getContext(), reason));
}

/// The error for a device that is no GPU.
inline std::string describeHostObstacle(mlir::Operation *assembly) {
  auto reason = assembly->getAttrOfType<mlir::StringAttr>(kHostObstacleAttrName);
  return "this inline PTX runs only on a GPU or in the emulator (emu:sm_80)" +
         (reason ? "; " + reason.str() : "");
}

} // namespace ridge
