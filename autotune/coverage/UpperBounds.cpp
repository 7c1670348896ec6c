// Reads an access's masks, branches and clamps as upper bounds on its positions.

#include "autotune/coverage/AccessReader.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;
using enum Coordinate::Kind;

/// The axes of the tile that positions, and not data, bring into `polynomial`.
static unsigned getPositionAxes(const Polynomial &polynomial) {
  unsigned axes = 0;
  for (Expression atom : polynomial.getAtoms())
    axes |= atom->usesData ? 0 : atom->indexAxes;
  return axes;
}

/// In `if n <= BLOCK: ... else: ...`, a launch need only suit the branch that it takes. With no
/// `else`, skipping the branch skips the job, so the access's requirements stay.
void AccessReader::findOtherBranch(const AccessModel &model) {
  auto isTaken = [&](const SymbolicAccess &one) {
    Expression condition = builder.constant(1);
    for (Expression guard : one.guards)
      if (!varies(guard) && !guard->usesData && !guard->usesUnknown)
        condition = builder.both(condition, guard);
    return condition;
  };
  Expression own = isTaken(access), others = builder.constant(0);
  if (own->isConstant())
    return;
  for (const SymbolicAccess &other : model.accesses)
    if (other.origin == access.origin && other.isLoad == access.isLoad)
      if (Expression theirs = isTaken(other); theirs != own && !theirs->isConstant())
        others = builder.either(others, theirs);
  if (!others->isConstant())
    takesOtherBranch = builder.both(builder.negate(own), others);
}

void AccessReader::readGuard(Expression guard) {
  bool isNegated = guard->kind == Kind::Not;
  Expression less = isNegated ? guard->operands[0] : guard;
  if (!varies(guard))
    return;
  auto setAside = [&] {
    if (guard->indexAxes != 0)
      otherGuards.push_back(guard);
  };
  if (less->kind != Kind::Less)
    return setAside();
  // The guard says that this is negative.
  Polynomial excess = algebra.expand(less->operands[0]) - algebra.expand(less->operands[1]);
  if (isNegated)
    excess = excess * -1 - 1;

  // Data that is the same all along the axis is a length. One that is computed may only end it.
  unsigned axes = getPositionAxes(excess);
  auto isLength = [&](Expression atom) {
    return atom->usesData && axes != 0 && (atom->indexAxes & axes) == 0;
  };
  if (llvm::any_of(excess.getAtoms(), [&](Expression atom) {
        return atom->usesUnknown &&
               !(isLength(atom) && (excess.getCoefficient(atom) * -1).isPositive());
      }))
    return setAside();

  UpperBound bound;
  bool isPlain = true;
  for (Expression atom : llvm::filter_to_vector(excess.getAtoms(), isDigit)) {
    if (isLength(atom))
      continue;
    Digit digit{atom, excess.getCoefficient(atom)};
    if (digit.weight.isPositive() && !hasDigits(digit.weight))
      bound.digits.push_back(digit);
    else // In `column <= row`, the row is a part of the limit.
      isPlain &= atom->indexAxes == 0 && digit.weight == -1;
  }
  if (bound.digits.empty() || llvm::all_of(bound.digits, [](auto &d) { return d.atom->usesData; }))
    return;
  if (!isPlain) {
    otherGuards.push_back(guard);
    if (!isNegated)
      requireReversedStart(algebra.expand(less->operands[0]), algebra.expand(less->operands[1]));
    return;
  }
  // `i // N < M` says `i < M * N`.
  if (Expression atom = bound.digits.front().atom;
      bound.digits.size() == 1 && bound.digits.front().weight == 1 && atom->indexAxes != 0 &&
      atom->kind == Kind::FloorDiv && !varies(atom->operands[1]) && !atom->usesData) {
    Polynomial limit = (bound.getPosition() - excess) * algebra.expand(atom->operands[1]);
    return readGuard(builder.lessUnfolded(atom->operands[0], algebra.toExpression(limit)));
  }
  llvm::stable_sort(bound.digits, [](const Digit &a, const Digit &b) {
    auto getKey = [](const Digit &digit) {
      return std::pair(digit.weight.asConstant().value_or(INT64_MAX), digit.atom->indexAxes == 0);
    };
    return getKey(a) < getKey(b);
  });
  auto same = llvm::find_if(bounds, [&](auto &other) { return other.digits == bound.digits; });
  (same == bounds.end() ? bounds.emplace_back(bound) : *same)
      .limits.push_back(bound.getPosition() - excess);
}

/// `min(i, n - 1)`, `where(i < n, i, 0)` and a lone tile's `i % n` end an axis as a mask would.
void AccessReader::readClamps() {
  unsigned masked = 0;
  for (Expression guard : access.guards)
    masked |= guard->indexAxes;
  for (Expression atom : algebra.expand(access.address).getAtoms()) {
    if (atom->indexAxes == 0 || (atom->indexAxes & masked))
      continue;
    auto [a, b, c] = atom->operands;
    if (atom->kind == Kind::Min && a->indexAxes == 0)
      std::swap(a, b);
    if (atom->kind == Kind::Min && b->indexAxes == 0)
      readGuard(builder.lessUnfolded(a, builder.add(b, builder.constant(1))));
    else if (atom->kind == Kind::FloorMod && isCoordinate(a, Index) && !b->isConstant())
      readGuard(builder.lessUnfolded(a, b));
    else if (atom->kind == Kind::Select && (b->indexAxes == 0) != (c->indexAxes == 0))
      readGuard(c->indexAxes == 0 ? a : builder.negate(a));
  }
}

/// A mask that stands still while a loop moves the tile says nothing about the whole axis.
bool AccessReader::isIdle(const UpperBound &bound) const {
  Expression index = bound.digits.front().atom;
  if (!isCoordinate(index, Index))
    return false;
  // Rows that happen to be as long as the tile look the same.
  int64_t length = index->range.max + 1;
  return bound.limits.front().asConstant().value_or(INT64_MAX) > length &&
         llvm::any_of(findOrigin(algebra.expand(access.address), index, length).getAtoms(),
                      [&](Expression atom) { return findLoop(atom) && !bound.find(atom); });
}

const LoopModel *AccessReader::findLoop(Expression iteration) const {
  auto found = llvm::find_if(access.loops, [&](auto &loop) { return loop.iteration == iteration; });
  return found == access.loops.end() || !found->step ? nullptr : &*found;
}

} // namespace ridge::autotune
