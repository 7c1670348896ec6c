#pragma once

#include "lib/analysis/Access.h"

#include <random>

namespace ridge::cpu {

/// Tells which loads read the same cache lines, as those of a stencil do. It computes their
/// addresses with an arbitrary large number for each unknown, so the spelling does not matter. A
/// wrong answer is unlikely, and costs only time.
class Stencil {
public:
  /// Whether two views lie a few elements or a few of their rows apart.
  bool areNeighbours(const Access &a, const Access &b) { return isNear(a, std::nullopt, b); }
  /// Whether `behind` reads in the next program, along some axis of the grid, what `ahead` reads in
  /// this one.
  bool trails(const Access &behind, const Access &ahead);

private:
  bool isNear(const Access &a, std::optional<unsigned> nextAlong, const Access &b);
  /// Of a tile, the first element.
  uint64_t sample(mlir::Value value, std::optional<unsigned> nextAlong, int &visitsLeft);

  llvm::DenseMap<mlir::Value, uint64_t> unknowns;
  std::minstd_rand numbers;
};

} // namespace ridge::cpu
