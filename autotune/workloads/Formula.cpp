#include "autotune/workloads/Formula.h"

#include "lib/frontend/evaluator/ConstantOperators.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>

namespace ridge::tuner {

using frontend::Operator;
using llvm::ArrayRef;
using llvm::formatv;
using llvm::StringRef;

const BufferLayout *asBuffer(const Constant &value) {
  const auto *object = value.getIf<Constant::Object>();
  return object ? dynamic_cast<const BufferLayout *>(object->get()) : nullptr;
}

namespace {

/// A value with the formula that gave it, so that a wrong type is reported in the right place.
struct Operand {
  Constant value;
  const Formula &source;

  Error mismatch(StringRef expected) const {
    return source.error(formatv("expected {0}, but this is {1}", expected, spell(value)));
  }

  bool isInteger() const { return value.getIf<int64_t>() || value.getIf<bool>(); }
  bool isNumber() const { return isInteger() || value.getIf<double>(); }

  int64_t integer() const {
    if (!isInteger())
      throw mismatch("an integer");
    return value.getIf<bool>() ? *value.getIf<bool>() : *value.getIf<int64_t>();
  }

  double number() const {
    if (!isNumber())
      throw mismatch("a number");
    return isInteger() ? static_cast<double>(integer()) : *value.getIf<double>();
  }

  bool isTrue() const {
    if (!isNumber() && !value.getIf<Constant::None>())
      throw mismatch("a condition");
    return isNumber() && number() != 0;
  }

  template <typename T>
  const T &get(StringRef expected) const {
    if (!value.getIf<T>())
      throw mismatch(expected);
    return *value.getIf<T>();
  }

  const Constant::Tuple &tuple() const { return get<Constant::Tuple>("a tuple"); }

  const BufferLayout &buffer() const {
    if (!asBuffer(value))
      throw mismatch("a buffer");
    return *asBuffer(value);
  }

  /// This value as a position among `size` items; negative ones count from the end.
  size_t indexInto(size_t size) const {
    int64_t index = integer() < 0 ? integer() + static_cast<int64_t>(size) : integer();
    if (static_cast<size_t>(index) >= size)
      throw source.error(formatv("index {0} is out of range for {1} items", integer(), size));
    return index;
  }

  frontend::Object toObject() const {
    return isInteger() ? frontend::Object(integer()) : frontend::Object(number());
  }
};

struct Function {
  llvm::StringLiteral name;
  size_t minArguments, maxArguments;
  Constant (*apply)(const Formula &call, ArrayRef<Operand> arguments);
};

} // namespace

/// Applies an operator to two numbers, with the constant folder of kernels.
static Constant fold(const Formula &at, Operator op, const Operand &a, const Operand &b) {
  frontend::Object left = a.toObject(), right = b.toObject();
  try {
    frontend::Object result = foldBinary(op, left, right);
    if (const auto *truth = result.getIf<bool>())
      return {*truth};
    if (const auto *real = result.getIf<double>())
      return {*real};
    if (frontend::Integer wide = *result.getInteger(); wide == static_cast<int64_t>(wide))
      return {static_cast<int64_t>(wide)};
  } catch (const frontend::IntegerOverflow &) {
    // The folder's limit is higher than a formula's.
  } catch (const frontend::Rejection &rejection) {
    throw at.error(rejection.what());
  }
  throw at.error("the result does not fit in 64 bits");
}

static bool areEqual(const Operand &a, const Operand &b) {
  return a.isNumber() && b.isNumber() ? fold(a.source, Operator::Equal, a, b) == Constant{true}
                                      : a.value == b.value;
}

static bool isLess(const Operand &a, const Operand &b) {
  return fold(a.source, Operator::Less, a, b) == Constant{true};
}

static Constant applyOperator(const Formula &at, const Operand &a, const Operand &b) {
  if (at.text == "[]")
    return a.tuple()[b.indexInto(a.tuple().size())];
  Operator op = *findOperator(at.text, Operator::Add, Operator::NotIn);
  if (op == Operator::In || op == Operator::NotIn) {
    auto matches = [&](const Constant &item) { return areEqual(a, {item, b.source}); };
    return {llvm::any_of(b.tuple(), matches) == (op == Operator::In)};
  }
  if (op == Operator::Equal || op == Operator::NotEqual)
    return {areEqual(a, b) == (op == Operator::Equal)};
  return fold(at, op, a, b);
}

static Constant nextPowerOf2(const Formula &call, ArrayRef<Operand> arguments) {
  int64_t exponent = std::bit_width<uint64_t>(std::max<int64_t>(arguments[0].integer(), 1) - 1);
  return fold(call, Operator::ShiftLeft, {{int64_t{1}}, call}, {{exponent}, call});
}

static Constant powersOf2(const Formula &, ArrayRef<Operand> arguments) {
  Constant::Tuple powers;
  for (int exponent = 0; exponent < 63; ++exponent)
    if (int64_t power = int64_t{1} << exponent;
        arguments[0].integer() <= power && power <= arguments[1].integer())
      powers.push_back({power});
  return {std::move(powers)};
}

static Constant ceilingDivide(const Formula &call, ArrayRef<Operand> arguments) {
  int64_t a = arguments[0].integer(), b = arguments[1].integer();
  if (b <= 0)
    throw arguments[1].mismatch("a positive divisor");
  return {llvm::divideCeilSigned(a, b)};
}

static Constant truncate(const Formula &, ArrayRef<Operand> arguments) {
  if (arguments[0].isInteger())
    return {arguments[0].integer()};
  if (!(std::abs(arguments[0].number()) < 0x1p63))
    throw arguments[0].mismatch("a number that fits in 64 bits");
  return {static_cast<int64_t>(arguments[0].number())};
}

static Constant sizeOfType(const Formula &, ArrayRef<Operand> arguments) {
  return {int64_t{byteWidth(arguments[0].get<ElementType>("a type"))}};
}

static constexpr size_t kAnyNumber = SIZE_MAX;
using Operands = ArrayRef<Operand>;

static constexpr Function kFunctions[] = {
    {"cdiv", 2, 2, ceilingDivide},
    {"next_power_of_2", 1, 1, nextPowerOf2},
    {"powers_of_2", 2, 2, powersOf2},
    {"int", 1, 1, truncate},
    {"sizeof", 1, 1, sizeOfType},
    {"float", 1, 1, [](const Formula &, Operands a) { return Constant{a[0].number()}; }},
    {"sqrt", 1, 1, [](const Formula &, Operands a) { return Constant{std::sqrt(a[0].number())}; }},
    {"min", 2, kAnyNumber,
     [](const Formula &, Operands a) { return llvm::min_element(a, isLess)->value; }},
    {"max", 2, kAnyNumber,
     [](const Formula &, Operands a) { return llvm::max_element(a, isLess)->value; }},
    {"size", 2, 2,
     [](const Formula &, Operands a) {
       return Constant{a[0].buffer().shape[a[1].indexInto(a[0].buffer().shape.size())]};
     }},
    {"stride", 2, 2, [](const Formula &, Operands a) {
       return Constant{a[0].buffer().strides[a[1].indexInto(a[0].buffer().shape.size())]};
     }}};

static Operand evaluateOperand(const Formula &expression, const Config &names) {
  return {expression.evaluate(names), expression};
}

static Constant evaluateCall(const Formula &call, const Config &names) {
  StringRef name = call.text;
  name.consume_front("triton.");
  std::vector<std::string> known;
  for (const Function &function : kFunctions) {
    known.push_back(function.name.str());
    if (function.name != name)
      continue;
    size_t count = call.operands.size();
    if (count < function.minArguments || count > function.maxArguments)
      throw call.error(formatv("{0} takes {1}{2} argument{3}, not {4}", name,
                               function.maxArguments == kAnyNumber ? "at least " : "",
                               function.minArguments, function.minArguments == 1 ? "" : "s",
                               count));
    std::vector<Operand> arguments;
    for (const Formula &operand : call.operands)
      arguments.push_back(evaluateOperand(operand, names));
    return function.apply(call, arguments);
  }
  throw call.error(formatv("unknown function '{0}'{1}", name, suggestName(name, known)));
}

static Constant evaluateName(const Formula &name, const Config &names) {
  if (const Constant *value = names.find(name.text))
    return *value;
  if (std::optional<Constant> literal = parseConstant(name.text))
    return *literal;
  std::vector<std::string> known = names.names();
  for (ElementType type : allElementTypes())
    known.push_back(toString(type).str());
  throw name.error(formatv("unknown name '{0}'{1}", name.text, suggestName(name.text, known)));
}

static Constant evaluateOperator(const Formula &at, const Config &names) {
  Operand first = evaluateOperand(at.operands[0], names);
  if (at.text == "not")
    return {!first.isTrue()};
  if (at.text == "if")
    return at.operands[first.isTrue() ? 1 : 2].evaluate(names);
  if (at.text == "and" || at.text == "or")
    return first.isTrue() == (at.text == "or") ? first.value : at.operands[1].evaluate(names);
  return applyOperator(at, first, evaluateOperand(at.operands[1], names));
}

Constant Formula::evaluate(const Config &names) const {
  switch (kind) {
  case Kind::Literal:
    return literal;
  case Kind::Name:
    return evaluateName(*this, names);
  case Kind::Call:
    return evaluateCall(*this, names);
  case Kind::Operator:
    return evaluateOperator(*this, names);
  case Kind::Tuple:
    break;
  }
  Constant::Tuple items;
  for (const Formula &item : operands)
    items.push_back(item.evaluate(names));
  return {std::move(items)};
}

bool Formula::evaluateCondition(const Config &names) const {
  return evaluateOperand(*this, names).isTrue();
}

int64_t Formula::evaluateInteger(const Config &names) const {
  return evaluateOperand(*this, names).integer();
}

double Formula::evaluateNumber(const Config &names) const {
  return evaluateOperand(*this, names).number();
}

Constant::Tuple Formula::evaluateList(const Config &names) const {
  Constant value = evaluate(names);
  const auto *items = value.getIf<Constant::Tuple>();
  return items ? *items : Constant::Tuple{value};
}

std::vector<int64_t> Formula::evaluateExtents(const Config &names, StringRef what) const {
  std::vector<int64_t> extents;
  for (const Constant &item : evaluateList(names)) {
    const Formula &source = kind == Kind::Tuple ? operands[extents.size()] : *this;
    extents.push_back(Operand{item, source}.integer());
    if (extents.back() < 0)
      throw source.error(
          formatv("a {0} cannot be negative, but this is {1}", what, extents.back()));
  }
  return extents;
}

ElementType Formula::evaluateType(const Config &names) const {
  return evaluateOperand(*this, names).get<ElementType>("a type such as fp32");
}

std::vector<std::string> Formula::getNames() const {
  if (kind == Kind::Name)
    return {text};
  std::vector<std::string> names;
  for (const Formula &operand : operands)
    for (std::string &name : operand.getNames())
      if (!llvm::is_contained(names, name))
        names.push_back(std::move(name));
  return names;
}

std::string Formula::str() const {
  if (kind == Kind::Literal)
    return literal.str();
  std::string spelling = "(" + text;
  for (const Formula &operand : operands)
    spelling += " " + operand.str();
  return spelling + ")";
}

Error Formula::error(const std::string &message) const { return Error(location, message); }

} // namespace ridge::tuner
