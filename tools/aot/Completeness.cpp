#include "tools/aot/Completeness.h"

#include "tools/aot/CText.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using autotune::Relation;
using llvm::formatv;
using Kind = autotune::ExpressionNode::Kind;

autotune::Coverage analyseCoverage(const frontend::JitFunction &kernel, const Variant &variant) {
  return autotune::Coverage(KernelModule(kernel, variant.signature, variant.options));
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

/// `arguments` has the C for each one that is passed at launch.
static std::string write(autotune::Expression expression, const Variant &variant,
                         llvm::ArrayRef<std::string> arguments) {
  if (expression->isConstant())
    return formatv("INT64_C({0})", expression->range.min);
  if (autotune::isCoordinate(expression, autotune::Coordinate::Kind::GridSize))
    return "(" + variant.grid[expression->coordinate.number] + ")";
  if (expression->kind == Kind::Coordinate)
    return "(int64_t)(" + arguments[expression->coordinate.number] + ")";
  std::vector<std::string> operands(expression->kind == Kind::PowerOfTwo, "1");
  for (autotune::Expression operand : expression->operands)
    if (operand)
      operands.push_back(write(operand, variant, arguments));
  return spellOperation(getOperator(expression->kind), operands);
}

std::vector<std::string> writeRequirements(const frontend::JitFunction &kernel,
                                           const Variant &variant, const tuner::Call &tuned) {
  autotune::Coverage coverage = analyseCoverage(kernel, variant);
  // The variant may take as arguments the ones that the tuned call compiles in.
  std::vector<Argument> values;
  std::vector<std::string> arguments;
  auto given = tuned.arguments.begin();
  for (auto [own, original, text] :
       llvm::zip_equal(variant.signature, tuned.signature, variant.values)) {
    Argument value = original.isPassedAtLaunch() ? *given++ : Argument{1};
    if (own.isPassedAtLaunch()) {
      values.push_back(value);
      arguments.push_back(text);
    }
  }

  std::vector<std::string> conditions;
  for (const autotune::Requirement &requirement : coverage.tiling.requirements) {
    if (!requirement.holds({tuned.grid, values}))
      continue;
    std::vector<std::string> tests;
    for (const Relation &relation : requirement.alternatives) {
      if (relation.getSize()->usesData)
        continue;
      std::string left = write(relation.left, variant, arguments);
      std::string right = write(relation.right, variant, arguments);
      tests.push_back(relation.kind == Relation::Kind::AtLeast
                          ? formatv("{0} >= {1}", left, right).str()
                          : formatv("ridge_max({0}, 0) % {1} == 0", left, right).str());
    }
    conditions.push_back("(" + llvm::join(tests, " || ") + ")");
  }
  return conditions;
}

} // namespace ridge::aot
