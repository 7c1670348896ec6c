#include "tools/aot/Completeness.h"

#include "tools/aot/CText.h"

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

/// The operation as a workload's formula has it. A requirement that can be tested has no data in
/// it.
static llvm::StringRef getOperator(Kind kind) {
  static const std::map<Kind, llvm::StringRef> kOperators = {
      {Kind::Add, "+"},    {Kind::Mul, "*"},     {Kind::FloorDiv, "//"},  {Kind::FloorMod, "%"},
      {Kind::Min, "min"},  {Kind::Max, "max"},   {Kind::Less, "<"},       {Kind::And, "&"},
      {Kind::BitAnd, "&"}, {Kind::Or, "|"},      {Kind::BitOr, "|"},      {Kind::BitXor, "^"},
      {Kind::Not, "not"},  {Kind::Select, "if"}, {Kind::PowerOfTwo, "<<"}};
  return kOperators.at(kind);
}

std::string Completeness::write(autotune::Expression expression) const {
  if (expression->isConstant())
    return formatv("INT64_C({0})", expression->range.min);
  if (autotune::isCoordinate(expression, autotune::Coordinate::Kind::GridSize))
    return "(" + variant.grid[expression->coordinate.number] + ")";
  if (expression->kind == Kind::Coordinate)
    return "(int64_t)(" + arguments[expression->coordinate.number] + ")";
  std::vector<std::string> operands(expression->kind == Kind::PowerOfTwo, "1");
  for (autotune::Expression operand : expression->operands)
    if (operand)
      operands.push_back(write(operand));
  return spellOperation(getOperator(expression->kind), operands);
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
