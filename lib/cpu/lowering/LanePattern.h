// Indices whose lanes differ by amounts that are known when the kernel compiles.

#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// The lanes of an integer tile at one point of a nest: if `holds`, lane `i` is `first +
/// deltas[i]`. It takes scalar arithmetic only, and turns a gather into plain loads and shuffles.
///
///     with i = 8n + (0 1 2 3)     deltas      holds
///     2 * i + 1                   0 2 4 6     always
///     i // 2                      0 0 1 1     unless i is negative
///     i ^ 1                       1 0 3 2     always
///     i // d                      0 0 0 0     unless a multiple of d falls between the lanes
///     i % d                       0 1 2 3     the same
struct LanePattern {
  /// Nothing if the tile is computed in some other way, as from data.
  static std::optional<LanePattern> of(IterationPoint &point, const TileRef &tile);
  /// A scalar in all lanes.
  static LanePattern uniform(VectorBuilder &code, mlir::Value scalar, int64_t lanes);

  /// The same lanes in 64 bits, where lane `i` is larger by `stride * i`.
  LanePattern widen(VectorBuilder &code, int64_t stride = 0) const;
  /// The lanes modulo a power of two.
  LanePattern wrap(VectorBuilder &code, int64_t modulus) const;

  /// The lanes as a vector, or as a scalar if all are equal.
  mlir::Value materialise(VectorBuilder &code) const;

  int64_t getSpan() const { return *llvm::max_element(deltas); }
  bool areAdjacent() const { return llvm::equal(deltas, llvm::seq<int64_t>(deltas.size())); }
  /// Whether `read` can be used: the lanes of each register lie close together.
  bool isCompact(const Machine &machine) const;
  /// The elements that lie `deltas` after `pointer`. It may read what is between them too. If
  /// it is known whether `pointer` `isOdd`, in elements, it reads whole aligned pairs.
  mlir::Value read(ProgramEmitter &program, mlir::Value pointer, mlir::Type element,
                   std::optional<bool> isOdd = {}) const;

  mlir::Value first;
  /// The least is 0.
  llvm::SmallVector<int64_t, 16> deltas;
  /// An i1.
  mlir::Value holds;
  /// A power of two that divides `first`.
  int64_t alignment = 1;
};

} // namespace ridge::cpu
