#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Gives the lanes of a vector as scalars, for a gather or a scatter.
///
/// Taking lanes out of a register is slower than a few scalar instructions. So a vector that
/// follows from whole loads in a few steps is computed again for each lane, from loads of its own;
/// what those read must stay as it is meanwhile. Any other vector passes through the arena, and so
/// needs a borrowing.
class SeparateLanes {
public:
  SeparateLanes(ProgramEmitter &program, mlir::Value vector);

  /// `lane` is an i64.
  mlir::Value get(mlir::Value lane) const;

private:
  ProgramEmitter &program;
  mlir::Value vector;
  /// The vectors that it is computed by, in order.
  llvm::SetVector<mlir::Value> steps;
  std::optional<TileBuffer> spilled;
};

} // namespace ridge::cpu
