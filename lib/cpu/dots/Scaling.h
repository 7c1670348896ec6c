#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A right operand that is `weights * scales`, where runs along K share their scales. Dequantising
/// gives that form, and it saves instructions in one of two ways:
///
/// - If the product is not rounded, the scales multiply the sums of such a run instead.
/// - If it is rounded to a 16-bit float, and the weights are small whole numbers, two operations
///   both multiply and round.
struct Scaling {
  static std::optional<Scaling> match(ProgramEmitter &program, mlir::Value operand, int depthAxis);

  /// The mask of the `lanes` of the scales for which `multiply` is right.
  mlir::Value isInRange(VectorBuilder &code, mlir::Value lanes) const;
  /// The rounded product, in f32.
  mlir::Value multiply(VectorBuilder &code, mlir::Value weightLanes, mlir::Value scaleLanes) const;

  /// Tiles of the operand's shape, in f32.
  mlir::Value weights, scales;
  /// The length of the aligned runs.
  int64_t rows;
  /// The type that the product is rounded to, or null.
  mlir::FloatType rounded;
};

} // namespace ridge::cpu
