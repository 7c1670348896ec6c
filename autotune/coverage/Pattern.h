#pragma once

#include "autotune/coverage/Tiling.h"

#include "llvm/ADT/DenseSet.h"

#include <set>

namespace ridge::autotune {

/// Digests of what a kernel computes, with the way that it is cut into tiles left out: each
/// `origin + index` becomes one position. Configurations that differ only in their tiles then have
/// equal digests.
class Pattern {
public:
  Pattern(AccessModel &model, const Tiling &tiling)
      : model(model), algebra(model.algebra), tiling(tiling) {}

  /// Of an expression over the elements of a tile.
  uint64_t digest(Expression expression, llvm::ArrayRef<Expression> index);
  /// Of a loop's bounds; the same for all loops over tiles.
  uint64_t digest(const LoopModel &loop);
  /// Of where the accesses go. The addresses of partial results count only `withSummaries`.
  std::set<uint64_t> digestAccesses(bool withSummaries);

  /// Whether anything digested so far uses the number of a tile, and not just positions in it.
  bool exposes(const TiledAxis &axis) const;

  /// Says that a computed value modulo `length` is an index into a tile, as an argmax gives it.
  void noteFoundIndex(int64_t length) { foundLengths.insert(length); }

  /// From now on, digests are of what program `value` does, along the axis of `program`.
  void setProgram(Expression program, Polynomial value) { standIn = {program, std::move(value)}; }

private:
  Polynomial withFoundPositions(Polynomial polynomial);
  Polynomial withoutTiles(Polynomial polynomial, llvm::ArrayRef<Expression> index);
  uint64_t countCoordinates(const Polynomial &polynomial);
  bool isInOrigin(Expression part) const;
  uint64_t hash(const Polynomial &polynomial);
  uint64_t hash(Expression atom);

  AccessModel &model;
  Algebra &algebra;
  const Tiling &tiling;
  llvm::DenseMap<Expression, uint64_t> hashes, counts;
  std::set<int64_t> foundLengths;
  std::pair<Expression, Polynomial> standIn;
};

} // namespace ridge::autotune
