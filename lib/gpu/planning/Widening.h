// Operands of dots that are loaded narrow, as 8-bit weights are. They can stay narrow in shared
// memory, and be widened by the threads that multiply them.

#pragma once

#include "lib/gpu/planning/DotInstructions.h"

namespace ridge::gpu {

/// How an operand follows, element by element, from scalars and one load of narrower elements.
class Widening {
public:
  /// Nothing unless all of that is plain arithmetic in the dot's own block.
  static std::optional<Widening> match(mlir::OpOperand &operand);

  /// The load, and the map from an index into the operand to one into it.
  const Unpermuted &getLoaded() const { return loaded; }

  /// Repeats the arithmetic on `part`, which has any of the loaded elements in any layout.
  mlir::Value apply(mlir::OpBuilder &builder, mlir::Value part) const;

private:
  explicit Widening(mlir::Value operand);
  bool add(mlir::Value value, mlir::Block *block);

  Unpermuted loaded;
  /// The ends of `steps`, which are in order.
  mlir::Value narrow, wide;
  llvm::SetVector<mlir::Operation *> steps;
};

} // namespace ridge::gpu
