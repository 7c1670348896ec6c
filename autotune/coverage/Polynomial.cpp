#include "autotune/coverage/Polynomial.h"

#include "llvm/ADT/STLExtras.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;

/// A larger product, as in a hash, stays an atom.
static constexpr size_t kMaxTerms = 64;
static constexpr size_t kMaxDegree = 8;
static constexpr int kMaxCaseDepth = 5;

static bool hasLowerId(Expression a, Expression b) { return a->id < b->id; }

bool Polynomial::Order::operator()(const Monomial &a, const Monomial &b) const {
  return a.size() != b.size() ? a.size() < b.size()
                              : std::ranges::lexicographical_compare(a, b, hasLowerId);
}

Polynomial Polynomial::of(Monomial monomial, int64_t coefficient) {
  Polynomial result;
  result.add(monomial, coefficient);
  return result;
}

// Coefficients wrap in 64 bits, as the kernel's own arithmetic does.
void Polynomial::add(const Monomial &monomial, int64_t coefficient) {
  if (coefficient == 0)
    return;
  int64_t &sum = terms[monomial];
  sum = static_cast<int64_t>(static_cast<uint64_t>(sum) + static_cast<uint64_t>(coefficient));
  if (sum == 0)
    terms.erase(monomial);
}

Polynomial operator+(Polynomial a, const Polynomial &b) {
  for (const auto &[monomial, coefficient] : b)
    a.add(monomial, coefficient);
  return a;
}

Polynomial operator*(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  for (const auto &[first, x] : a) {
    for (const auto &[second, y] : b) {
      Monomial merged;
      std::ranges::merge(first, second, std::back_inserter(merged), hasLowerId);
      product.add(merged,
                  static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y)));
    }
  }
  return product;
}

int64_t Polynomial::getConstantTerm() const {
  return !terms.empty() && begin()->first.empty() ? begin()->second : 0;
}

std::optional<int64_t> Polynomial::asConstant() const {
  int64_t constant = getConstantTerm();
  return size() == (constant != 0) ? std::optional(constant) : std::nullopt;
}

Polynomial Polynomial::getCoefficient(Expression atom) const {
  Polynomial result;
  for (const auto &[monomial, coefficient] : terms) {
    if (!llvm::is_contained(monomial, atom))
      continue;
    Monomial rest = monomial;
    rest.erase(llvm::find(rest, atom));
    result.add(rest, coefficient);
  }
  return result;
}

llvm::SmallVector<Expression> Polynomial::getAtoms() const {
  llvm::SetVector<Expression> atoms;
  for (const Monomial &monomial : llvm::make_first_range(terms))
    atoms.insert_range(monomial);
  return llvm::to_vector(atoms);
}

bool Polynomial::isPositive() const {
  return size() > 0 && llvm::all_of(terms, [](const auto &term) { return term.second > 0; });
}

std::optional<Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.size() == 0)
    return std::nullopt;
  const auto &[leader, factor] = *divisor.terms.rbegin();
  Polynomial quotient, rest = *this;
  while (rest.size() > 0) {
    const auto &[monomial, coefficient] = *rest.terms.rbegin();
    if (coefficient == INT64_MIN || coefficient % factor != 0 || quotient.size() > kMaxTerms ||
        !std::ranges::includes(monomial, leader, hasLowerId))
      return std::nullopt;
    Monomial others;
    std::ranges::set_difference(monomial, leader, std::back_inserter(others), hasLowerId);
    Polynomial term = of(others, coefficient / factor);
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

Expression rewrite(Expression expression, ExpressionBuilder &builder,
                   llvm::function_ref<Expression(Expression)> replace,
                   llvm::DenseMap<Expression, Expression> &known) {
  if (!expression)
    return nullptr;
  if (Expression result = known.lookup(expression))
    return result;
  Expression result = replace(expression);
  if (!result && expression->isConstant())
    result = builder.constant(expression->range.min);
  if (!result && expression->kind == Kind::Coordinate)
    result = builder.symbol(expression->coordinate, expression->range);
  if (!result) {
    std::array<Expression, 3> operands = expression->operands;
    for (Expression &operand : operands)
      operand = rewrite(operand, builder, replace, known);
    result = builder.rebuild(expression, operands[0], operands[1], operands[2]);
  }
  return known[expression] = result;
}

llvm::SetVector<Expression> listParts(llvm::ArrayRef<Expression> roots,
                                      llvm::function_ref<bool(Expression)> looksInside) {
  llvm::SetVector<Expression> parts(roots.begin(), roots.end());
  for (size_t next = 0; next < parts.size(); ++next)
    if (looksInside(parts[next]))
      parts.insert_range(llvm::make_filter_range(parts[next]->operands, std::identity()));
  return parts;
}

unsigned getProgramAxes(Expression expression) {
  unsigned axes = 0;
  for (Expression part : listParts(expression, std::mem_fn(&ExpressionNode::usesProgram)))
    if (isCoordinate(part, Coordinate::Kind::Program))
      axes |= 1U << part->coordinate.number;
  return axes;
}

bool contains(Expression expression, Expression part) {
  // Operands are made before their users.
  return listParts(expression, [&](Expression node) { return node->id > part->id; }).contains(part);
}

Polynomial Algebra::expand(Expression expression) {
  if (auto found = expansions.find(expression); found != expansions.end())
    return found->second;
  Polynomial result = expandAnew(expression);
  return expansions[expression] = std::move(result);
}

static size_t getDegree(const Polynomial &polynomial) {
  return polynomial.size() == 0 ? 0 : std::prev(polynomial.end())->first.size();
}

Polynomial Algebra::expandAnew(Expression expression) {
  auto [a, b, c] = expression->operands;
  switch (expression->kind) {
  case Kind::Constant:
    return expression->range.min;
  case Kind::Coordinate:
    return Polynomial::of({expression});
  case Kind::Add:
    return expand(a) + expand(b);
  case Kind::Mul: {
    Polynomial x = expand(a), y = expand(b);
    if (x.asConstant() || y.asConstant() ||
        (x.size() * y.size() <= kMaxTerms && getDegree(x) + getDegree(y) <= kMaxDegree))
      return x * y;
    break;
  }
  case Kind::FloorDiv:
    if (std::optional<Polynomial> quotient = expand(a).divide(expand(b)))
      return *quotient;
    break;
  case Kind::FloorMod:
    if (b->is(int64_t{1} << 32))
      return expand(a);
    break;
  case Kind::Select:
    if ((c->kind == Kind::FloorDiv &&
         expression == builder.truncDiv(c->operands[0], c->operands[1])) ||
        (c->kind == Kind::FloorMod &&
         expression == builder.truncRem(c->operands[0], c->operands[1])))
      return expand(c);
    break;
  default:
    break;
  }

  auto normalise = [&](Expression part) { return part ? toExpression(expand(part)) : nullptr; };
  a = normalise(a), b = normalise(b), c = normalise(c);
  Expression atom = builder.rebuild(expression, a, b, c);
  return atom->kind == expression->kind ? Polynomial::of({atom}) : expand(atom);
}

Expression Algebra::toExpression(const Polynomial &polynomial) {
  Expression sum = builder.constant(0);
  for (const auto &[monomial, coefficient] : llvm::reverse(polynomial)) {
    Expression product = builder.constant(coefficient);
    for (Expression atom : monomial)
      product = builder.mul(product, atom);
    sum = builder.add(sum, product);
  }
  return sum;
}

Polynomial Algebra::floorDiv(const Polynomial &a, const Polynomial &b) {
  return expand(builder.floorDiv(toExpression(a), toExpression(b)));
}

Polynomial Algebra::substitute(const Polynomial &polynomial, Expression atom,
                               const Polynomial &value) {
  llvm::DenseMap<Expression, Expression> known = {{atom, toExpression(value)}};
  auto keepOlder = [&](Expression node) { return node->id < atom->id ? node : nullptr; };
  return expand(rewrite(toExpression(polynomial), builder, keepOlder, known));
}

//===----------------------------------------------------------------------===//
// Proofs
//===----------------------------------------------------------------------===//

/// `d * (a / d)` lies between `a - d + 1` and `a`.
Polynomial Algebra::boundQuotientsFromBelow(const Polynomial &polynomial) {
  for (const auto &[monomial, coefficient] : polynomial) {
    if (monomial.size() != 1 || monomial[0]->kind != Kind::FloorDiv)
      continue;
    Expression divisor = monomial[0]->operands[1];
    int64_t d = divisor->range.min;
    if (!divisor->isConstant() || d <= 0 || coefficient % d != 0)
      continue;
    Polynomial bound = expand(monomial[0]->operands[0]) - (coefficient > 0 ? d - 1 : 0);
    return boundQuotientsFromBelow(polynomial - Polynomial::of(monomial, coefficient) +
                                   bound * (coefficient / d));
  }
  return polynomial;
}

bool Algebra::provesAnyNonNegative(std::vector<Polynomial> alternatives, int depth) {
  Expression choice = nullptr;
  for (Polynomial &alternative : alternatives) {
    alternative = boundQuotientsFromBelow(alternative);
    if (alternative.asConstant().value_or(-1) >= 0)
      return true;
    for (Expression atom : alternative.getAtoms())
      if (atom->kind == Kind::Min || atom->kind == Kind::Max)
        choice = atom;
  }
  if (!choice || depth == kMaxCaseDepth)
    return false;
  return llvm::all_of(llvm::ArrayRef(choice->operands).take_front(2), [&](Expression operand) {
    std::vector<Polynomial> cases;
    for (const Polynomial &alternative : alternatives)
      cases.push_back(substitute(alternative, choice, expand(operand)));
    return provesAnyNonNegative(std::move(cases), depth + 1);
  });
}

} // namespace ridge::autotune
