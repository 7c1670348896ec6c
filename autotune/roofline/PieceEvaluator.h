#pragma once

#include "autotune/roofline/Piece.h"

#include <deque>
#include <optional>

namespace ridge::autotune {

enum class Truth : uint8_t {
  False,
  True,
  /// It depends on values that are not at hand.
  Maybe,
  /// It is not the same at all the points, or cannot be computed.
  Open,
};

/// Evaluates expressions at all the points of a piece at once, and says how to split the piece
/// where it cannot.
class PieceEvaluator {
public:
  /// `piece` must outlive the calls that follow.
  void reset(const Piece &piece);

  /// Null if the value is not affine on the piece. A value that is not at hand is replaced by the
  /// guess at it.
  const Affine *getValue(Expression expression);
  Truth getTruth(Expression condition);

  /// After a null or an open result: a split of the piece whose parts are more likely to have an
  /// answer, if there is one.
  const std::optional<Split> &getSplit() const { return split; }

  /// Its effort so far, in rows computed.
  uint64_t getWork() const { return work; }

private:
  using Wide = __int128;
  using Kind = ExpressionNode::Kind;

  struct Slot {
    unsigned valueEpoch = 0, truthEpoch = 0;
    bool isAffine = false;
    Truth truth = Truth::Open;
    Affine value;
  };

  Slot &getSlot(Expression expression);
  bool computeValue(Expression expression, Affine &result);
  bool computeBinary(Kind kind, const Affine &a, const Affine &b, Affine &result);
  bool computeOnBox(Kind kind, const Affine &a, const Affine &b, Affine &result);
  bool computeByRow(Kind kind, const Affine &a, const Affine &b, Affine &result);
  bool lookUp(const IndexArray &array, const Affine &position, Affine &result);
  Truth computeTruth(Expression condition);
  Truth computeJunction(Expression condition, Truth dominant);

  std::pair<Wide, Wide> getRange(const Affine &form) const;
  unsigned getWidestVariable(const Affine &form) const;
  /// Whether `form < limit`.
  Truth isBelow(const Affine &form, Wide limit);
  Truth isBelowByRow(const Affine &form, Wide limit);
  void requestCut(const Affine &form, Wide limit);
  bool requireConstant(const Affine &form);
  bool divide(const Affine &dividend, int64_t divisor, Affine &quotient);
  bool divideByRow(const Affine &dividend, int64_t divisor, Affine &quotient);
  /// Nothing if its values overflow.
  std::optional<Affine> fold(const Affine &form) const;
  void request(Split wanted);

  const Piece *piece = nullptr;
  std::optional<Split> split;
  /// Indexed by expression. Growing a deque moves nothing.
  std::deque<Slot> slots;
  unsigned epoch = 0;
  uint64_t work = 0, workAtReset = 0;
};

} // namespace ridge::autotune
