// A position such as `(iteration * S + pid) * B + i` is a number whose digits are coordinates. A
// mask `position < n` says that the positions below `n` are meant, so each digit must reach the
// weight of the next, and all together must reach `n`. With no mask a loop's bound says so, and
// must then fall on the edge of a tile.

#pragma once

#include "autotune/coverage/Tiling.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace ridge::autotune {

/// What is loaded once for a whole tile, such as a row's length, counts as a size.
inline bool isDigit(Expression atom) {
  return atom->indexAxes != 0 || (varies(atom) && !atom->usesData);
}

inline bool hasDigits(const Polynomial &polynomial) {
  return llvm::any_of(polynomial.getAtoms(), isDigit);
}

struct Digit {
  Expression atom = nullptr;
  Polynomial weight;

  Polynomial getTerm() const { return weight * Polynomial::of({atom}); }
  bool operator==(const Digit &) const = default;
};

/// Guards that say `sum of the digits < limit`.
struct UpperBound {
  /// By rising weight.
  std::vector<Digit> digits;
  std::vector<Polynomial> limits;

  const Digit *find(Expression atom) const {
    auto found = llvm::find_if(digits, [&](const Digit &digit) { return digit.atom == atom; });
    return found == digits.end() ? nullptr : &*found;
  }
  Polynomial getPosition(size_t numDigits = SIZE_MAX) const {
    Polynomial sum;
    for (const Digit &digit : llvm::ArrayRef(digits).take_front(numDigits))
      sum = sum + digit.getTerm();
    return sum;
  }
};

/// Adds what one access shows to a `Tiling`. UpperBounds.cpp reads its guards, Requirements.cpp
/// says what they ask of a launch, and Tiling.cpp finds its axes.
class AccessReader {
public:
  AccessReader(const SymbolicAccess &access, AccessModel &model, Tiling &tiling)
      : access(access), array(access.origin ? model.parameters[*access.origin].name : ""),
        builder(model.builder), algebra(model.algebra), tiling(tiling) {
    findOtherBranch(model);
    for (Expression guard : access.guards)
      readGuard(guard);
    readClamps();
    llvm::erase_if(bounds, [&](const UpperBound &bound) { return isIdle(bound); });
  }

  void requireBoundsReached(llvm::ArrayRef<AccessReader> others);
  void readAxis(unsigned axis, llvm::ArrayRef<AccessReader> others);
  void requireSingleElementsSuffice(AccessModel &model);
  void readRunOfIterations(const LoopModel &loop);
  void requireHiddenBoundReached(const TiledAxis &axis);

private:
  void findOtherBranch(const AccessModel &model);
  void readGuard(Expression guard);
  void readClamps();
  void requireReversedStart(const Polynomial &position, const Polynomial &limit);
  bool isIdle(const UpperBound &bound) const;
  bool hasCopy(const UpperBound &bound, const Polynomial &offset,
               llvm::ArrayRef<AccessReader> others) const;
  const LoopModel *findLoop(Expression iteration) const;
  Polynomial getGridSize(unsigned axis);
  Polynomial atProgram(const Polynomial &polynomial, bool isLast);
  std::optional<Polynomial> getLargest(Polynomial position, bool isWhole);
  Polynomial findOrigin(const Polynomial &position, Expression index, int64_t length) const;
  void requireWholeTiles(const LoopModel &loop, const Polynomial &origin, unsigned axis,
                         llvm::ArrayRef<AccessReader> others);
  void require(Requirement::Breach breach, int64_t length, llvm::ArrayRef<Relation> alternatives);
  Polynomial getHiddenLength() {
    return algebra.expand(builder.data(builder.symbol({Coordinate::Kind::Unknown, 0}, {}), {}));
  }
  Relation atLeast(const Polynomial &left, const Polynomial &right) {
    return {Relation::Kind::AtLeast, algebra.toExpression(left), algebra.toExpression(right)};
  }

  const SymbolicAccess &access;
  std::string array;
  ExpressionBuilder &builder;
  Algebra &algebra;
  Tiling &tiling;
  std::vector<UpperBound> bounds;
  /// The guards on positions that are neither upper nor lower bounds, such as a causal mask.
  llvm::SmallVector<Expression> otherGuards;
  /// Holds in the launches that take another branch to the same array; null if there is none.
  Expression takesOtherBranch = nullptr;
};

} // namespace ridge::autotune
