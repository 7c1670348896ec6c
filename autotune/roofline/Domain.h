#pragma once

#include "autotune/roofline/Count.h"
#include "autotune/roofline/PieceEvaluator.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <vector>

namespace ridge::autotune {

/// An iteration domain, as in polyhedral analysis: the programs, loop iterations and tile indices
/// at which an op runs, as a union of disjoint pieces.
struct Domain {
  std::vector<Piece> pieces;
  /// Whether a loop may make any number of iterations beyond those that the pieces hold.
  bool isUnbounded = false;

  /// Gives every point `count` values of a new coordinate.
  void extend(Coordinate coordinate, int64_t count);
  Count count() const;
};

/// Splits domains until an expression is affine, or a condition constant, on every piece. The
/// largest pieces are split first and the number of splits is limited, so the cost does not grow
/// with the launch even for a triangular mask or a hash. Pieces that are left over count as
/// uncertain, which turns exact counts into ranges.
class Partitioner {
public:
  /// With index arrays, each sequence or group needs splits of its own, so more are allowed.
  explicit Partitioner(bool followsData = false) : followsData(followsData) {}

  /// Whether a condition could not be decided even roughly: it takes too many indices, or one that
  /// lies outside its array.
  bool hasGivenUp() const { return isLost; }

  /// The points of `domain` at which `condition` holds.
  Domain filter(Domain domain, Expression condition);

  /// Splits `domain` so that `value` is affine on its pieces, then calls `visit` on each with that
  /// form, or with null where there is none.
  void linearise(Domain &domain, Expression value,
                 llvm::function_ref<void(const Piece &, const Affine *)> visit);

private:
  struct Leftovers {
    std::vector<Piece> pieces;
    /// Whether more splits would not have settled them all.
    bool isStuck = false;
  };

  /// Splits until `settle` accepts each piece, and returns those that it never did. Tables grow by
  /// at most `rowsLeft` rows in all.
  Leftovers refine(std::vector<Piece> pieces, double rowsLeft,
                   llvm::function_ref<bool(Piece &)> settle);
  double sampleShare(const Piece &piece, Expression condition);

  bool followsData;
  bool isLost = false;
  PieceEvaluator evaluator;
  uint64_t samplesDrawn = 0;
};

} // namespace ridge::autotune
