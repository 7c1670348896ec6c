#pragma once

#include "lib/cpu/lowering/NestBody.h"
#include "lib/cpu/lowering/Reduction.h"

namespace ridge::cpu {

/// A nest that only reduces across rows keeps the results for a *band* of them in registers. It
/// also cuts the band into runs only once, and so does a plain store.
class Bands {
public:
  /// The rows that are usually taken side by side. More would evict each other from L1 if they lie
  /// a multiple of a page apart.
  static constexpr int64_t kRows = 8;

  /// `lines` is null unless the nest goes by runs.
  static bool suit(ProgramEmitter &program, const Nest &nest, const NestBody &body,
                   llvm::ArrayRef<Reduction> reductions, const Lines *lines);

  Bands(ProgramEmitter &program, const Nest &nest, const NestBody &body, bool hasRuns);

  /// Emits a loop whose body gets the first row of a band, and its end. No band lies across a
  /// bound, so its first row stands for all.
  void forEach(llvm::function_ref<void(mlir::Value, mlir::Value)> emitBand) const;

  /// The axis across which they lie.
  int axis;

private:
  mlir::Value chooseHeight(bool hasRuns) const;

  ProgramEmitter &program;
  const Nest &nest;
  const FusedExpression &expression;
  mlir::Value height;
};

} // namespace ridge::cpu
