#include "lib/frontend/evaluator/ConstantOperators.h"

#include "lib/frontend/Limits.h"

#include <cmath>
#include <unordered_map>

namespace ridge::frontend {

using enum Operator;

/// Staying below this keeps sums and shifts inside `Integer`.
static constexpr int kIntegerBits = 125;

void rejectOperands(Operator op, const Object &left, const Object &right) {
  reject("'{0}' does not apply to {1} and {2}", spelling(op), left.describe(), right.describe());
}

static Integer checkRange(Integer value, bool hasOverflowed = false) {
  constexpr Integer kLimit = Integer(1) << kIntegerBits;
  if (hasOverflowed || value >= kLimit || value <= -kLimit)
    throw IntegerOverflow(
        llvm::formatv("a compile-time integer must stay below 2**{0}", kIntegerBits).str());
  return value;
}

static Integer multiply(Integer a, Integer b) {
  Integer product = 0;
  bool hasOverflowed = __builtin_mul_overflow(a, b, &product);
  return checkRange(product, hasOverflowed);
}

static Integer power(Integer base, Integer exponent) {
  if (exponent == 0)
    return 1;
  Integer root = power(base, exponent / 2);
  return multiply(multiply(root, root), exponent % 2 ? base : 1);
}

/// Moves a remainder that has the sign of the dividend to the sign of the divisor.
template <typename T>
static T flooredRemainder(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

static std::optional<Integer> foldIntegers(Operator op, Integer a, Integer b) {
  if ((op == ShiftLeft || op == ShiftRight) && b < 0)
    reject("cannot shift by a negative count, {0}", toString(b));
  switch (op) {
  case Add:
    return checkRange(a + b);
  case Subtract:
    return checkRange(a - b);
  case Multiply:
    return multiply(a, b);
  case FloorDivide:
    return (a - flooredRemainder(a % b, b)) / b;
  case Modulo:
    return flooredRemainder(a % b, b);
  case Power:
    return b < 0 ? std::nullopt : std::optional(power(a, b));
  case ShiftLeft:
    return a == 0 ? 0 : multiply(a, power(2, b));
  case ShiftRight:
    return a >> std::min<Integer>(b, kIntegerBits);
  case BitAnd:
    return a & b;
  case BitOr:
    return a | b;
  case BitXor:
    return a ^ b;
  default:
    return std::nullopt;
  }
}

static std::optional<double> foldReals(Operator op, double a, double b) {
  switch (op) {
  case Add:
    return a + b;
  case Subtract:
    return a - b;
  case Multiply:
    return a * b;
  case Divide:
    return a / b;
  case FloorDivide:
    return std::round((a - flooredRemainder(std::fmod(a, b), b)) / b);
  case Modulo:
    return flooredRemainder(std::fmod(a, b), b);
  case Power:
    return a < 0 && b != std::floor(b) ? std::nullopt : std::optional(std::pow(a, b));
  default:
    return std::nullopt;
  }
}

static Object foldNumbers(Operator op, const Object &left, const Object &right) {
  double a = *left.getReal(), b = *right.getReal();
  if (op == Power ? a == 0 && b < 0
                  : b == 0 && llvm::is_contained({Divide, FloorDivide, Modulo}, op))
    reject("division by zero: {0} {1} {2}", left.str(), spelling(op), right.str());
  if (left.getInteger() && right.getInteger())
    if (std::optional<Integer> result = foldIntegers(op, *left.getInteger(), *right.getInteger())) {
      bool staysBool = left.is<bool>() && right.is<bool>() && op >= BitAnd;
      return staysBool ? Object(*result != 0) : Object(*result);
    }
  if (std::optional<double> result = foldReals(op, a, b))
    return *result;
  rejectOperands(op, left, right);
}

/// Python's order. Objects that it has none for are either equivalent or unordered.
static std::partial_ordering compare(const Object &left, const Object &right) {
  if (left.getInteger() && right.getInteger())
    return *left.getInteger() <=> *right.getInteger();
  if (left.isNumber() && right.isNumber())
    return *left.getReal() <=> *right.getReal();
  if (left.is<std::string>() && right.is<std::string>())
    return left.str() <=> right.str();
  if (const auto *a = left.getItems(), *b = right.getItems(); a && b)
    return std::lexicographical_compare_three_way(a->begin(), a->end(), b->begin(), b->end(),
                                                  compare);
  constexpr auto kDictionary = Aggregate::Kind::Dictionary;
  if (const auto *a = left.getItems(kDictionary), *b = right.getItems(kDictionary); a && b)
    if (std::ranges::is_permutation(*a, *b, [](auto &x, auto &y) { return compare(x, y) == 0; }))
      return std::partial_ordering::equivalent;
  return left == right ? std::partial_ordering::equivalent : std::partial_ordering::unordered;
}

static bool foldComparison(Operator op, const Object &left, const Object &right) {
  std::partial_ordering order = compare(requireConstant(left, "an item of a compared tuple"),
                                        requireConstant(right, "an item of a compared tuple"));
  if (op == Equal || op == NotEqual)
    return (order == 0) == (op == Equal);
  if (order == std::partial_ordering::unordered && !(left.isNumber() && right.isNumber()))
    rejectOperands(op, left, right);
  return op == Less        ? order < 0
         : op == LessEqual ? order <= 0
         : op == Greater   ? order > 0
                           : order >= 0;
}

static bool contains(const Object &container, const Object &item) {
  if (container.is<std::string>() && item.is<std::string>())
    return llvm::StringRef(container.str()).contains(item.str());
  Object wanted = requireConstant(item, "the left side of 'in'");
  return llvm::any_of(enumerateItems(container), [&](const Object &candidate) {
    return foldComparison(Equal, wanted, candidate);
  });
}

static bool isText(const Object &object) {
  return object.is<std::string>() || object.getItems(Aggregate::Kind::Text);
}

static Object concatenate(const Object &left, const Object &right) {
  if (left.is<std::string>() && right.is<std::string>())
    return Object::ofString(left.str() + right.str());
  if (isText(left) && isText(right)) {
    Aggregate text{Aggregate::Kind::Text};
    for (const Object *side : {&left, &right}) {
      const auto *pieces = side->getItems(Aggregate::Kind::Text);
      llvm::append_range(text.items, pieces ? llvm::ArrayRef(*pieces) : *side);
    }
    return text;
  }
  if (!left.getItems() || !right.getItems())
    rejectOperands(Add, left, right);
  std::vector<Object> items = *left.getItems();
  llvm::append_range(items, *right.getItems());
  return Object::ofTuple(std::move(items));
}

static Object repeat(const Object &sequence, Integer count) {
  if (count <= 0)
    return sequence.getItems() ? Object::ofTuple({}) : Object::ofString("");
  Object half = repeat(sequence, count / 2), even = concatenate(half, half);
  return count % 2 ? concatenate(even, sequence) : even;
}

Object foldBinary(Operator op, const Object &left, const Object &right) {
  if (op == Is || op == IsNot)
    return (left == right) == (op == Is);
  if (op == In || op == NotIn)
    return contains(right, left) == (op == In);
  if (isComparison(op))
    return foldComparison(op, left, right);
  if (left.isNumber() && right.isNumber())
    return foldNumbers(op, left, right);
  if (op == Add)
    return concatenate(left, right);
  for (auto [sequence, count] : {std::pair(&left, &right), std::pair(&right, &left)})
    if (op == Multiply && count->getInteger() &&
        (sequence->getItems() || sequence->is<std::string>()))
      return repeat(*sequence, *count->getInteger());
  rejectOperands(op, left, right);
}

Object foldUnary(Operator op, const Object &operand) {
  if (op == Not)
    return !requireTruth(operand, "the operand of 'not'");
  if (std::optional<Integer> number = operand.getInteger())
    return op == Negate ? -*number : op == Invert ? ~*number : *number;
  if (!operand.is<double>() || op == Invert)
    reject("'{0}' does not apply to {1}", spelling(op), operand.describe());
  return op == Negate ? -*operand.getReal() : operand;
}

static std::vector<int64_t> getSlicedIndices(const std::vector<Object> &slice, int64_t size) {
  Integer step = slice[2].isNone() ? 1 : requireInteger(slice[2], "the step of a slice");
  if (step == 0)
    reject("the step of a slice cannot be 0");
  int64_t first = step > 0 ? 0 : -1, last = size + first;
  auto getBound = [&](const Object &bound, int64_t fallback) {
    if (bound.isNone())
      return fallback;
    int64_t index = requireInteger(bound, "the bound of a slice");
    return std::clamp(index < 0 ? index + size : index, first, last);
  };
  int64_t stop = getBound(slice[1], step > 0 ? last : first);
  std::vector<int64_t> indices;
  for (Integer i = getBound(slice[0], step > 0 ? first : last); step > 0 ? i < stop : i > stop;
       i += step)
    indices.push_back(i);
  return indices;
}

/// Equal keys have equal hashes.
static llvm::hash_code hashKey(const Object &key) {
  if (const auto *items = key.getItems())
    return llvm::hash_combine_range(llvm::map_range(*items, hashKey));
  Object constant = requireConstant(key, "a key");
  return constant.isNumber() ? llvm::hash_code(std::hash<double>()(*constant.getReal()))
                             : llvm::hash_value(constant.str());
}

Object makeDictionary(llvm::ArrayRef<Object> pairs) {
  Aggregate dictionary{Aggregate::Kind::Dictionary};
  std::unordered_multimap<size_t, size_t> positions;
  for (const Object &pair : pairs) {
    if (!pair.getItems() || pair.getItems()->size() != 2)
      reject("a dict is made of pairs of a key and a value, not of {0}", pair.describe());
    const Object &key = pair.getItems()->front();
    auto [first, last] = positions.equal_range(hashKey(key));
    auto earlier = std::find_if(first, last, [&](auto &position) {
      return foldComparison(Equal, dictionary.items[position.second].getItems()->front(), key);
    });
    if (earlier != last) {
      dictionary.items[earlier->second] = pair;
    } else {
      positions.emplace(hashKey(key), dictionary.items.size());
      dictionary.items.push_back(pair);
    }
  }
  return dictionary;
}

std::optional<Object> findEntry(const std::vector<Object> &entries, const Object &key) {
  for (const Object &entry : entries)
    if (foldComparison(Equal, entry.getItems()->front(), key))
      return entry.getItems()->back();
  return std::nullopt;
}

Object foldSubscript(const Object &sequence, const Object &index) {
  if (const auto *entries = sequence.getItems(Aggregate::Kind::Dictionary)) {
    if (std::optional<Object> value = findEntry(*entries, index))
      return *value;
    reject("{0} is not among the keys {1}", index.str(),
           Object::ofTuple(enumerateItems(sequence)).str());
  }
  const auto *items = sequence.getItems();
  const auto *text = sequence.getIf<std::string>();
  if (!items && !text)
    reject("{0} cannot be indexed", sequence.describe());
  int64_t size = items ? items->size() : text->size();

  if (const auto *slice = index.getItems(Aggregate::Kind::Slice)) {
    std::vector<Object> pickedItems;
    std::string pickedText;
    for (int64_t i : getSlicedIndices(*slice, size))
      items ? pickedItems.push_back((*items)[i]) : pickedText.push_back((*text)[i]);
    return items ? Object::ofTuple(std::move(pickedItems)) : Object(pickedText);
  }
  int64_t i = requireInteger(index, "the index into a tuple");
  if (i < -size || i >= size)
    reject("index {0} is out of range for {1}", i, sequence.describe());
  i += i < 0 ? size : 0;
  return items ? (*items)[i] : Object(text->substr(i, 1));
}

std::vector<Object> enumerateItems(const Object &sequence) {
  if (const auto *items = sequence.getItems())
    return *items;
  std::vector<Object> items;
  if (const auto *entries = sequence.getItems(Aggregate::Kind::Dictionary)) {
    for (const Object &entry : *entries)
      items.push_back(entry.getItems()->front());
    return items;
  }
  const auto *range = sequence.getItems(Aggregate::Kind::StaticRange);
  range = range ? range : sequence.getItems(Aggregate::Kind::Range);
  if (!range)
    reject("expected a tuple or a range, not {0}", sequence.describe());
  auto getBound = [&](size_t index) -> Integer {
    return requireInteger((*range)[index], "the bound of an unrolled range");
  };
  Integer stop = getBound(1), step = getBound(2);
  for (Integer i = getBound(0); step > 0 ? i < stop : i > stop; i += step) {
    if (items.size() == kMaxUnrolledIterations)
      reject("cannot unroll more than {0} iterations; use range for a run-time loop",
             kMaxUnrolledIterations);
    items.emplace_back(i);
  }
  return items;
}

} // namespace ridge::frontend
