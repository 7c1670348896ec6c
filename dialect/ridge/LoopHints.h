// What `tl.range` asks of a loop's schedule. The loop means the same with or without these marks.

#pragma once

#include "mlir/IR/Operation.h"

#include <array>

namespace ridge {

struct LoopHint {
  /// The argument of `tl.range`, and the unit attribute of `scf.for`.
  llvm::StringLiteral keyword, attribute;

  bool isOn(mlir::Operation *loop) const { return loop->hasAttr(attribute); }
  void attachTo(mlir::Operation *loop) const {
    loop->setDiscardableAttr(attribute, mlir::UnitAttr::get(loop->getContext()));
  }
};

/// Asks that the pipeline of an inner loop stays full from one of this loop's iterations to the
/// next.
inline constexpr LoopHint kFlatten = {"flatten", "ridge.flatten"};
/// Asks for warps that only copy, beside those that compute.
inline constexpr LoopHint kWarpSpecialize = {"warp_specialize", "ridge.warp_specialize"};

inline constexpr std::array kLoopHints = {kFlatten, kWarpSpecialize};

} // namespace ridge
