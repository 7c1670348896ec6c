#pragma once

#include "lib/cpu/Machine.h"
#include "lib/cpu/lowering/VectorBuilder.h"

namespace ridge::cpu {

/// Some bits of each lane of a vector of 32-bit words, and the quickest ways to turn them into
/// floats. What several fields of a word could share is emitted for each, and LLVM merges it.
struct BitField {
  /// A table in a register has so many entries.
  static constexpr int64_t kTableEntries = 16;

  /// The low `width` bits of `lanes`, traced back through the shifts that brought them there.
  static BitField locate(VectorBuilder &code, mlir::Value lanes, int64_t width);

  /// The field less `zero`, a small whole number in f32 or null. It has at most 8 bits.
  mlir::Value convert(VectorBuilder &code, const Machine &machine, mlir::Value zero) const;

  /// The entries of a table of `element`s that the field picks, in f32. The table repeats after the
  /// values that the field can have. Needs AVX2.
  mlir::Value lookUp(VectorBuilder &code, const Machine &machine, mlir::Value table,
                     mlir::Type element) const;

  mlir::Value words;
  int64_t position, width;
};

} // namespace ridge::cpu
