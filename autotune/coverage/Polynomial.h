// A normal form for expressions with symbols, in which terms can be collected and cancelled.

#pragma once

#include "autotune/roofline/Expression.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"

#include <map>
#include <optional>

namespace ridge::autotune {

/// A product of atoms, by rising id. An atom is a coordinate, a symbol, or any operation but a sum
/// or a product.
using Monomial = llvm::SmallVector<Expression, 2>;

class Polynomial {
public:
  /// A graded order, which multiplication keeps.
  struct Order {
    bool operator()(const Monomial &a, const Monomial &b) const;
  };

  Polynomial(int64_t constant = 0) { add({}, constant); }
  static Polynomial of(Monomial monomial, int64_t coefficient = 1);

  auto begin() const { return terms.begin(); }
  auto end() const { return terms.end(); }
  size_t size() const { return terms.size(); }

  std::optional<int64_t> asConstant() const;
  int64_t getConstantTerm() const;
  /// The factor of `atom` in the terms that have it.
  Polynomial getCoefficient(Expression atom) const;
  llvm::SmallVector<Expression> getAtoms() const;
  /// Whether it has terms, and each has a positive coefficient.
  bool isPositive() const;
  /// Nothing if there is a remainder.
  std::optional<Polynomial> divide(const Polynomial &divisor) const;

  friend Polynomial operator+(Polynomial a, const Polynomial &b);
  friend Polynomial operator*(const Polynomial &a, const Polynomial &b);
  friend Polynomial operator-(const Polynomial &a, const Polynomial &b) { return a + b * -1; }
  bool operator==(const Polynomial &) const = default;

private:
  void add(const Monomial &monomial, int64_t coefficient);

  std::map<Monomial, int64_t, Order> terms;
};

/// Converts between expressions and polynomials. Sizes and positions are taken not to be negative,
/// so that every division rounds down.
class Algebra {
public:
  explicit Algebra(ExpressionBuilder &builder) : builder(builder) {}

  Polynomial expand(Expression expression);
  Expression toExpression(const Polynomial &polynomial);
  Polynomial floorDiv(const Polynomial &a, const Polynomial &b);
  /// Replaces `atom` within other atoms too.
  Polynomial substitute(const Polynomial &polynomial, Expression atom, const Polynomial &value);

  /// Whether, whatever the atoms' values, at least one of `alternatives` is not negative.
  bool provesAnyNonNegative(std::vector<Polynomial> alternatives, int depth = 0);

private:
  Polynomial expandAnew(Expression expression);
  Polynomial boundQuotientsFromBelow(const Polynomial &polynomial);

  ExpressionBuilder &builder;
  llvm::DenseMap<Expression, Polynomial> expansions;
};

/// Rebuilds `expression` in `builder`, with what `replace` gives for the nodes where that is not
/// null. `known` remembers the results.
Expression rewrite(Expression expression, ExpressionBuilder &builder,
                   llvm::function_ref<Expression(Expression)> replace,
                   llvm::DenseMap<Expression, Expression> &known);

/// Whether it differs between the programs, iterations or elements of a launch.
inline bool varies(Expression expression) {
  return expression->usesProgram || expression->loopDepth > 0 || expression->indexAxes != 0;
}

inline bool isCoordinate(Expression expression, Coordinate::Kind kind) {
  return expression->kind == ExpressionNode::Kind::Coordinate &&
         expression->coordinate.kind == kind;
}

/// `roots` and their operands, recursively, each once. It passes over the operands of the nodes
/// for which `looksInside` is false.
llvm::SetVector<Expression> listParts(llvm::ArrayRef<Expression> roots,
                                      llvm::function_ref<bool(Expression)> looksInside);

/// A bit for each axis of the grid whose program id `expression` uses.
unsigned getProgramAxes(Expression expression);

/// Whether `part` is `expression` or lies within it.
bool contains(Expression expression, Expression part);

} // namespace ridge::autotune
