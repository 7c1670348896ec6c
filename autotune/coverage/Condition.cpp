#include "autotune/coverage/Condition.h"

#include "autotune/coverage/AccessModel.h"

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::autotune {

using Kind = ExpressionNode::Kind;
using llvm::formatv;

static std::optional<int64_t> apply(Kind kind, int64_t a, int64_t b) {
  switch (kind) {
  case Kind::Add:
    return llvm::checkedAdd(a, b);
  case Kind::Mul:
    return llvm::checkedMul(a, b);
  case Kind::FloorDiv:
    return b > 0 ? std::optional(llvm::divideFloorSigned(a, b)) : std::nullopt;
  case Kind::FloorMod:
    return b > 0 ? std::optional(llvm::mod(a, b)) : std::nullopt;
  case Kind::Min:
    return std::min(a, b);
  case Kind::Max:
    return std::max(a, b);
  case Kind::Less:
    return a < b;
  case Kind::And:
  case Kind::BitAnd:
    return a & b;
  case Kind::Or:
  case Kind::BitOr:
    return a | b;
  case Kind::BitXor:
    return a ^ b;
  case Kind::Not:
    return !a;
  case Kind::PowerOfTwo:
    return a >= 0 && a < 63 ? std::optional(int64_t{1} << a) : std::nullopt;
  default:
    return std::nullopt;
  }
}

std::optional<int64_t> evaluate(Expression expression, const Launch &launch, LeafReader getLeaf) {
  if (expression->isConstant())
    return expression->range.min;
  bool isOpen = expression->usesData || varies(expression);
  if (expression->usesUnknown || (isOpen && !getLeaf))
    return std::nullopt;
  if (isOpen && (expression->kind == Kind::Data || expression->kind == Kind::Coordinate))
    return getLeaf(expression);
  if (expression->kind == Kind::Coordinate)
    return readSymbol(expression, launch);
  auto [first, second, third] = expression->operands;
  std::optional<int64_t> a = evaluate(first, launch, getLeaf);
  if (a && expression->kind == Kind::Select)
    return evaluate(*a ? second : third, launch, getLeaf);
  std::optional<int64_t> b = second ? evaluate(second, launch, getLeaf) : 0;
  return a && b ? apply(expression->kind, *a, *b) : std::nullopt;
}

bool Requirement::holds(const Launch &launch, LeafReader getLeaf) const {
  return llvm::any_of(alternatives, [&](const Relation &one) {
    std::optional<int64_t> a = evaluate(one.left, launch, getLeaf);
    std::optional<int64_t> b = evaluate(one.right, launch, getLeaf);
    return a && b && (one.kind == Relation::Kind::AtLeast ? *a >= *b : *a <= 0 || *a % *b == 0);
  });
}

const Relation *Requirement::findLoadedSize() const {
  const Relation *found =
      llvm::find_if(alternatives, [](const Relation &one) { return one.getSize()->usesData; });
  return found == alternatives.end() ? nullptr : found;
}

/// The argument's name and value if `size` is one, and else its value.
static std::string spell(Expression size, llvm::ArrayRef<KernelParameter> parameters,
                         const Launch &launch) {
  std::optional<int64_t> value = evaluate(size, launch);
  if (!value)
    return "a length that only its data tells";
  if (isCoordinate(size, Coordinate::Kind::Argument))
    return formatv("{0} = {1}", parameters[size->coordinate.number].name, *value);
  return std::to_string(*value);
}

std::string Requirement::describe(llvm::ArrayRef<KernelParameter> parameters, const Launch &launch,
                                  std::optional<int64_t> loadedLength) const {
  const Relation &relation = findLoadedSize() ? *findLoadedSize() : alternatives.front();
  std::string size = loadedLength ? formatv("a loaded length of {0}", *loadedLength).str()
                                  : spell(relation.getSize(), parameters, launch);
  std::string tiling = spell(relation.getTiling(), parameters, launch);
  std::string text = formatv("{0}:{1} ", place.file, place.line);
  if (relation.kind == Relation::Kind::AtLeast)
    return text + formatv("covers {0} of {1}", tiling, size).str();
  return text + formatv("has no mask, so it needs {0} to divide {1}", tiling, size).str();
}

} // namespace ridge::autotune
