#include "tools/aot/Completeness.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using autotune::Relation;
using llvm::formatv;
using Kind = autotune::ExpressionNode::Kind;

Completeness::Completeness(const frontend::JitFunction &kernel, const Variant &variant)
    : variant(variant) {
  KernelModule module(kernel, variant.signature, variant.options);
  coverage = std::make_unique<autotune::Coverage>(module);
  for (auto [spec, value] : llvm::zip_equal(variant.signature, variant.values))
    if (spec.isPassedAtLaunch())
      arguments.push_back(value);
}

/// How C spells an operation, with its operands as {0}, {1} and {2}.
static const char *getPattern(Kind kind) {
  switch (kind) {
  case Kind::Add:
    return "ridge_add(&fault, {0}, {1})";
  case Kind::Mul:
    return "ridge_multiply(&fault, {0}, {1})";
  case Kind::FloorDiv:
    return "ridge_divide(&fault, {0}, {1})";
  case Kind::FloorMod:
    return "ridge_modulo(&fault, {0}, {1})";
  case Kind::Min:
    return "ridge_min({0}, {1})";
  case Kind::Max:
    return "ridge_max({0}, {1})";
  case Kind::Less:
    return "({0} < {1})";
  case Kind::And:
  case Kind::BitAnd:
    return "({0} & {1})";
  case Kind::Or:
  case Kind::BitOr:
    return "({0} | {1})";
  case Kind::BitXor:
    return "({0} ^ {1})";
  case Kind::Not:
    return "({0} == 0)";
  case Kind::Select:
    return "({0} != 0 ? {1} : {2})";
  case Kind::PowerOfTwo:
    return "ridge_shift_left(&fault, 1, {0})";
  default:
    llvm_unreachable("a requirement that can be tested has no data in it");
  }
}

std::string Completeness::write(autotune::Expression expression) const {
  if (expression->isConstant())
    return formatv("INT64_C({0})", expression->range.min);
  if (autotune::isCoordinate(expression, autotune::Coordinate::Kind::GridSize))
    return "(" + variant.grid[expression->coordinate.number] + ")";
  if (expression->kind == Kind::Coordinate)
    return "(int64_t)(" + arguments[expression->coordinate.number] + ")";
  auto operand = [&](unsigned i) {
    return expression->operands[i] ? write(expression->operands[i]) : "";
  };
  return formatv(/*Validate=*/false, getPattern(expression->kind), operand(0), operand(1),
                 operand(2));
}

std::vector<std::string> Completeness::write(const tuner::Call &tuned) const {
  // The variant may take as arguments the ones that the tuned call compiles in.
  std::vector<Argument> values;
  auto given = tuned.arguments.begin();
  for (auto [own, original] : llvm::zip_equal(variant.signature, tuned.signature)) {
    Argument value = original.isPassedAtLaunch() ? *given++ : Argument{1};
    if (own.isPassedAtLaunch())
      values.push_back(value);
  }

  std::vector<std::string> conditions;
  for (const autotune::Requirement &requirement : coverage->tiling.requirements) {
    if (!requirement.holds({tuned.grid, values}))
      continue;
    std::vector<std::string> tests;
    for (const Relation &relation : requirement.alternatives) {
      if (relation.getSize()->usesData)
        continue;
      std::string left = write(relation.left), right = write(relation.right);
      tests.push_back(relation.kind == Relation::Kind::AtLeast
                          ? formatv("{0} >= {1}", left, right).str()
                          : formatv("ridge_max({0}, 0) % {1} == 0", left, right).str());
    }
    conditions.push_back("(" + llvm::join(tests, " || ") + ")");
  }
  return conditions;
}

} // namespace ridge::aot
