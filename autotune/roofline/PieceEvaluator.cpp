#include "autotune/roofline/PieceEvaluator.h"

#include "autotune/roofline/IndexArrays.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace ridge::autotune {

/// An expression costs about as much as so many rows of a column.
static constexpr uint64_t kWorkPerExpression = 16;
/// Every column of a piece is kept, so this limits the memory.
static constexpr uint64_t kMaxWorkPerPiece = 1 << 26;

/// `sum += factor * term`; false on overflow.
static bool addScaled(int64_t &sum, int64_t term, int64_t factor) {
  int64_t product = 0;
  return !llvm::MulOverflow(term, factor, product) && !llvm::AddOverflow(sum, product, sum);
}

/// The same for the constants and the columns.
static bool addScaledOffsets(Affine &sum, const Affine &term, int64_t factor) {
  if (!term.column)
    return addScaled(sum.constant, term.constant, factor);
  if (!sum.column && factor == 1) {
    sum.column = term.column;
    return addScaled(sum.constant, term.constant, 1);
  }
  bool fits = true;
  sum.setOffsets(Column::generate(term.column->size(), [&](size_t row) {
    int64_t offset = sum.at(row);
    fits &= addScaled(offset, term.at(row), factor);
    return offset;
  }));
  return fits;
}

static bool addScaled(Affine &sum, const Affine &term, int64_t factor) {
  if (sum.coefficients.size() < term.coefficients.size())
    sum.coefficients.resize(term.coefficients.size());
  for (auto [into, from] : llvm::zip(sum.coefficients, term.coefficients))
    if (!addScaled(into, from, factor))
      return false;
  int64_t end = 0;
  return addScaledOffsets(sum, term, factor) &&
         !(sum.column && (llvm::AddOverflow(sum.constant, sum.column->min, end) ||
                          llvm::AddOverflow(sum.constant, sum.column->max, end)));
}

static __int128 divideFloor(__int128 dividend, __int128 positiveDivisor) {
  return dividend / positiveDivisor - (dividend % positiveDivisor < 0);
}

void PieceEvaluator::reset(const Piece &next) {
  piece = &next;
  split.reset();
  ++epoch;
  workAtReset = work;
}

PieceEvaluator::Slot &PieceEvaluator::getSlot(Expression expression) {
  if (slots.size() <= expression->id)
    slots.resize(expression->id + 1);
  return slots[expression->id];
}

void PieceEvaluator::request(Split wanted) {
  if (!split)
    split = std::move(wanted);
}

//===----------------------------------------------------------------------===//
// Questions about affine forms
//===----------------------------------------------------------------------===//

std::pair<PieceEvaluator::Wide, PieceEvaluator::Wide>
PieceEvaluator::getRange(const Affine &form) const {
  Wide min = form.constant, max = form.constant;
  if (form.column) {
    min += form.column->min;
    max += form.column->max;
  }
  for (auto [coefficient, count] : llvm::zip(form.coefficients, piece->counts()))
    (coefficient < 0 ? min : max) += Wide(coefficient) * (count - 1);
  return {min, max};
}

unsigned PieceEvaluator::getWidestVariable(const Affine &form) const {
  auto getSpan = [&](unsigned v) { return std::abs(1.0 * form[v]) * (piece->counts()[v] - 1); };
  unsigned widest = 0;
  for (unsigned variable = 1; variable < form.coefficients.size(); ++variable)
    if (getSpan(variable) > getSpan(widest))
      widest = variable;
  return widest;
}

Truth PieceEvaluator::isBelow(const Affine &form, Wide limit) {
  auto [min, max] = getRange(form);
  if (max < limit)
    return Truth::True;
  if (min >= limit)
    return Truth::False;
  if (piece->variesByRow(form))
    return isBelowByRow(form, limit);
  requestCut(form, limit);
  return Truth::Open;
}

/// `form` has variables, of which none is tabulated.
void PieceEvaluator::requestCut(const Affine &form, Wide limit) {
  auto [min, max] = getRange(form);
  // Order the values of the widest variable so that the form increases. The comparison then holds
  // for the first `yes` of them whatever the other variables are, and fails from the `no`-th on.
  unsigned variable = getWidestVariable(form);
  int64_t count = piece->counts()[variable];
  bool isRising = form[variable] > 0;
  Wide step = isRising ? Wide(form[variable]) : -Wide(form[variable]);
  auto countBelow = [&](Wide first) {
    return static_cast<int64_t>(std::clamp<Wide>(-divideFloor(first - limit, step), 0, count));
  };
  int64_t yes = countBelow(max - step * (count - 1)), no = countBelow(min);

  // If the boundary is a diagonal, a cut at `yes` or `no` would remove only a thin slice, so
  // bisect.
  int64_t at = no - yes > count / 2 ? count / 2 : yes > 0 ? yes : no;
  request({Split::Kind::Cut, variable, isRising ? at : count - at});
}

bool PieceEvaluator::requireConstant(const Affine &form) {
  if (form.isConstant())
    return true;
  unsigned variable = getWidestVariable(form);
  request({Split::Kind::Cut, variable, piece->counts()[variable] / 2});
  return false;
}

bool PieceEvaluator::divide(const Affine &dividend, int64_t divisor, Affine &quotient) {
  if (dividend.column)
    return divideByRow(dividend, divisor, quotient);
  // Terms whose coefficients are multiples of the divisor divide exactly. The quotient is affine
  // only if the sum of the other terms stays between two consecutive multiples of the divisor.
  Affine rest = dividend;
  quotient.coefficients.assign(dividend.coefficients.size(), 0);
  for (auto [from, into] : llvm::zip(rest.coefficients, quotient.coefficients))
    if (from != 0 && from % divisor == 0)
      into = std::exchange(from, 0) / divisor;

  auto [min, max] = getRange(rest);
  if (min <= INT64_MIN || max > INT64_MAX)
    return false;
  quotient.constant = llvm::divideFloorSigned<int64_t, int64_t>(min, divisor);
  int64_t last = llvm::divideFloorSigned<int64_t, int64_t>(max, divisor);
  if (last == quotient.constant)
    return true;

  unsigned variable = getWidestVariable(rest);
  int64_t count = piece->counts()[variable];
  int64_t period = divisor / std::gcd(divisor, rest[variable]);
  if (count / 2 < period)
    isBelow(rest, Wide(divisor) * std::midpoint(quotient.constant + 1, last));
  else if (count % period != 0)
    request({Split::Kind::Cut, variable, count - count % period});
  else
    request({Split::Kind::Factor, variable, period});
  return false;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

const Affine *PieceEvaluator::getValue(Expression expression) {
  if (expression->kind == Kind::Coordinate)
    return &piece->get(expression->coordinate);
  Slot &slot = getSlot(expression);
  if (slot.valueEpoch != epoch) {
    slot.valueEpoch = epoch;
    slot.value.constant = 0;
    slot.value.coefficients.clear();
    slot.value.column.reset();
    slot.isAffine = computeValue(expression, slot.value);
    bool hasOwnColumn = slot.value.column.use_count() == 1;
    work += kWorkPerExpression + (hasOwnColumn ? piece->numRows() : 0);
    slot.isAffine &= work - workAtReset <= kMaxWorkPerPiece;
  }
  return slot.isAffine ? &slot.value : nullptr;
}

bool PieceEvaluator::computeValue(Expression expression, Affine &result) {
  auto [first, second, third] = expression->operands;
  auto copy = [&](Expression source) {
    const Affine *value = getValue(source);
    return value && addScaled(result, *value, 1);
  };

  switch (expression->kind) {
  case Kind::Constant:
    result.constant = expression->range.min;
    return true;
  case Kind::Undefined:
    return false;
  case Kind::Data: {
    if (!expression->array)
      return copy(first);
    const Affine *position = getValue(first);
    return position && lookUp(*expression->array, *position, result);
  }
  case Kind::Select: {
    Truth condition = getTruth(first);
    return condition != Truth::Open && copy(condition == Truth::False ? third : second);
  }
  case Kind::Less:
  case Kind::And:
  case Kind::Or:
  case Kind::Not: {
    Truth truth = getTruth(expression);
    result.constant = truth != Truth::False;
    return truth != Truth::Open;
  }
  case Kind::PowerOfTwo: {
    const Affine *exponent = getValue(first);
    return exponent && computeBinary(Kind::PowerOfTwo, *exponent, {}, result);
  }
  default: {
    const Affine *a = getValue(first);
    const Affine *b = a ? getValue(second) : nullptr;
    return b && computeBinary(expression->kind, *a, *b, result);
  }
  }
}

/// Nothing if the result is undefined or overflows.
static std::optional<int64_t> apply(ExpressionNode::Kind kind, int64_t a, int64_t b) {
  using enum ExpressionNode::Kind;
  int64_t result = 0;
  switch (kind) {
  case Mul:
    return addScaled(result, a, b) ? std::optional(result) : std::nullopt;
  case FloorDiv:
  case FloorMod:
    if (b == 0 || a == INT64_MIN)
      return std::nullopt;
    result = llvm::divideFloorSigned(a, b);
    return kind == FloorDiv ? result : a - result * b;
  case Min:
    return std::min(a, b);
  case Max:
    return std::max(a, b);
  case BitAnd:
    return a & b;
  case BitOr:
    return a | b;
  case BitXor:
    return a ^ b;
  case PowerOfTwo:
    return 0 <= a && a <= 62 ? std::optional(int64_t{1} << a) : std::nullopt;
  default:
    llvm_unreachable("not an operation on two integers");
  }
}

bool PieceEvaluator::computeBinary(Kind kind, const Affine &a, const Affine &b, Affine &result) {
  if (kind == Kind::Add || (kind == Kind::Mul && (a.isConstant() || b.isConstant())) ||
      !(piece->variesByRow(a) || piece->variesByRow(b)))
    return computeOnBox(kind, a, b, result);
  // What is affine on the whole box is so on its rows, and needs no column. A failure there says
  // nothing, so its split is not wanted.
  if (!a.column && !b.column) {
    std::optional<Split> wanted = std::exchange(split, Split());
    bool isAffine = computeOnBox(kind, a, b, result);
    split = std::move(wanted);
    if (isAffine)
      return true;
    result = {};
  }
  std::optional<Affine> first = fold(a), second = fold(b);
  return first && second && computeByRow(kind, *first, *second, result);
}

bool PieceEvaluator::computeOnBox(Kind kind, const Affine &a, const Affine &b, Affine &result) {
  switch (kind) {
  case Kind::Add:
    result = a;
    return addScaled(result, b, 1);

  case Kind::Mul: {
    if (b.isConstant())
      return addScaled(result, a, b.constant);
    if (a.isConstant())
      return addScaled(result, b, a.constant);
    auto [aMin, aMax] = getRange(a);
    auto [bMin, bMax] = getRange(b);
    // Neither is a constant, and the one with fewer values needs fewer splits to become one.
    return requireConstant(aMax - aMin <= bMax - bMin ? a : b);
  }

  case Kind::FloorDiv:
  case Kind::FloorMod: {
    Affine dividend, quotient;
    if (!requireConstant(b) || b.constant == 0 || b.constant == INT64_MIN ||
        !addScaled(dividend, a, b.constant < 0 ? -1 : 1) ||
        !divide(dividend, std::abs(b.constant), quotient))
      return false;
    result = kind == Kind::FloorDiv ? quotient : a;
    return kind == Kind::FloorDiv || addScaled(result, quotient, -b.constant);
  }

  case Kind::Min:
  case Kind::Max: {
    Affine difference = a;
    if (!addScaled(difference, b, -1))
      return false;
    // Where the two are equal either will do, so a tie needs no split.
    Truth isFirstLess = getRange(difference).second <= 0 ? Truth::True : isBelow(difference, 0);
    result = (isFirstLess == Truth::True) == (kind == Kind::Min) ? a : b;
    return isFirstLess != Truth::Open;
  }

  default: {
    if (!requireConstant(a) || !requireConstant(b))
      return false;
    std::optional<int64_t> value = apply(kind, a.constant, b.constant);
    result.constant = value.value_or(0);
    return value.has_value();
  }
  }
}

//===----------------------------------------------------------------------===//
// Values that differ from row to row
//===----------------------------------------------------------------------===//

std::optional<Affine> PieceEvaluator::fold(const Affine &form) const {
  auto [min, max] = getRange(form);
  // The margin leaves room for differences of its values.
  return min > INT64_MIN / 2 && max < INT64_MAX / 2 ? std::optional(piece->fold(form))
                                                    : std::nullopt;
}

static Split partitionBy(Column keys) {
  return {.kind = Split::Kind::Partition, .keys = std::make_shared<Column>(std::move(keys))};
}

bool PieceEvaluator::lookUp(const IndexArray &array, const Affine &position, Affine &result) {
  for (auto [variable, coefficient] : llvm::enumerate(position.coefficients)) {
    if (coefficient != 0 && !piece->isTabulated(variable)) {
      request({Split::Kind::Tabulate, static_cast<unsigned>(variable)});
      return false;
    }
  }
  std::optional<Affine> at = fold(position);
  if (!at)
    return false;
  std::optional<Column> elements =
      array.gather(at->column ? piece->numRows() : 1, [&](size_t row) { return at->at(row); });
  if (elements)
    result.setOffsets(std::move(*elements));
  return elements.has_value();
}

/// The operands are folded.
bool PieceEvaluator::computeByRow(Kind kind, const Affine &a, const Affine &b, Affine &result) {
  if (!a.hasVariables() && !b.hasVariables()) {
    bool isDefined = true;
    result.setOffsets(Column::generate(piece->numRows(), [&](size_t row) {
      std::optional<int64_t> value = apply(kind, a.at(row), b.at(row));
      isDefined &= value.has_value();
      return value.value_or(0);
    }));
    return isDefined;
  }
  bool isScaling =
      (kind == Kind::Mul && a.isConstant()) ||
      (b.isConstant() && llvm::is_contained({Kind::Mul, Kind::FloorDiv, Kind::FloorMod}, kind));
  if ((!a.column && !b.column) || isScaling || kind == Kind::Min || kind == Kind::Max)
    return computeOnBox(kind, a, b, result);
  request({.kind = Split::Kind::Partition, .keys = b.column ? b.column : a.column});
  return false;
}

bool PieceEvaluator::divideByRow(const Affine &dividend, int64_t divisor, Affine &quotient) {
  Affine rest = {0, dividend.coefficients}, whole = rest;
  for (auto [remaining, divided] : llvm::zip(rest.coefficients, whole.coefficients))
    divided = remaining % divisor == 0 ? std::exchange(remaining, 0) / divisor : 0;
  auto [min, max] = getRange(rest);
  auto getQuotient = [&](size_t row, Wide more) {
    return llvm::divideFloorSigned<int64_t, int64_t>(dividend.at(row) + more, divisor);
  };

  // Rows whose other terms pass a multiple of the divisor are alike if their remainders are.
  Column keys = Column::generate(piece->numRows(), [&](size_t row) {
    return getQuotient(row, min) == getQuotient(row, max) ? -1
                                                          : llvm::mod(dividend.at(row), divisor);
  });
  if (keys.min != keys.max) {
    request(partitionBy(std::move(keys)));
    return false;
  }
  bool passes = keys.min >= 0;
  Affine byRow;
  byRow.setOffsets(Column::generate(
      piece->numRows(), [&](size_t row) { return getQuotient(row, passes ? 0 : min); }));
  if (!passes)
    quotient = whole;
  return (!passes || divide({keys.min, dividend.coefficients}, divisor, quotient)) &&
         addScaled(quotient, byRow, 1);
}

Truth PieceEvaluator::isBelowByRow(const Affine &original, Wide limit) {
  std::optional<Affine> form = fold(original);
  if (!form)
    return Truth::Open;
  auto [min, max] = getRange(*form);
  if (max < limit || min >= limit)
    return max < limit ? Truth::True : Truth::False;
  if (split)
    return Truth::Open;

  // A variable whose step exceeds the differences between rows is cut for all rows at once.
  if (form->column &&
      form->column->max - form->column->min >= std::abs((*form)[getWidestVariable(*form)])) {
    // The variables' terms are a multiple of `unit`, so rows are alike that allow the same one.
    int64_t unit = 0;
    for (int64_t coefficient : form->coefficients)
      unit = std::gcd(unit, coefficient);
    unit = std::max<int64_t>(unit, 1);
    auto [least, most] = getRange({0, form->coefficients});
    Column keys = Column::generate(piece->numRows(), [&](size_t row) {
      auto room = static_cast<int64_t>(std::clamp(limit - 1 - form->at(row), least - 1, most));
      return unit == 1 ? room : llvm::divideFloorSigned(room, unit);
    });
    if (keys.min != keys.max) {
      request(partitionBy(std::move(keys)));
      return Truth::Open;
    }
  }
  requestCut(*form, limit);
  return Truth::Open;
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

Truth PieceEvaluator::getTruth(Expression condition) {
  Slot &slot = getSlot(condition);
  if (slot.truthEpoch != epoch) {
    slot.truthEpoch = epoch;
    slot.truth = computeTruth(condition);
  }
  return slot.truth;
}

/// `dominant` is the value of one operand that decides the whole: false for "and", true for "or".
Truth PieceEvaluator::computeJunction(Expression condition, Truth dominant) {
  Truth first = getTruth(condition->operands[0]);
  if (first == dominant)
    return dominant;
  Truth second = getTruth(condition->operands[1]);
  return second == dominant ? dominant : std::max(first, second);
}

Truth PieceEvaluator::computeTruth(Expression condition) {
  if (condition->kind == Kind::And)
    return computeJunction(condition, Truth::False);
  if (condition->kind == Kind::Or)
    return computeJunction(condition, Truth::True);
  if (condition->kind == Kind::Not) {
    Truth truth = getTruth(condition->operands[0]);
    return truth == Truth::True ? Truth::False : truth == Truth::False ? Truth::True : truth;
  }
  if (condition->usesData)
    return Truth::Maybe;

  // A comparison is `a - b < 0`, and any other truth value is `-value < 0`.
  Affine difference;
  auto accumulate = [&](Expression term, int64_t sign) {
    const Affine *value = getValue(term);
    return value && addScaled(difference, *value, sign);
  };
  bool isAffine = condition->kind == Kind::Less ? accumulate(condition->operands[0], 1) &&
                                                      accumulate(condition->operands[1], -1)
                                                : accumulate(condition, -1);
  return isAffine ? isBelow(difference, 0) : Truth::Open;
}

} // namespace ridge::autotune
