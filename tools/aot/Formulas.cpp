#include "tools/aot/Formulas.h"

#include "tools/aot/CText.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::formatv;
using llvm::StringRef;
using tuner::Formula;
using Kind = Formula::Kind;

Formula makeName(const std::string &name) { return {.kind = Kind::Name, .text = name}; }

Formula makeNumber(int64_t value) { return {.literal = {value}}; }

Formula makeOperator(const std::string &op, std::vector<Formula> operands) {
  SourceLocation location = operands.back().location;
  return {
      .kind = Kind::Operator, .location = location, .text = op, .operands = std::move(operands)};
}

static bool isCallOf(const Formula &formula, StringRef function) {
  return formula.kind == Kind::Call && formula.text == function;
}

static Error refuse(const Formula &formula) {
  return formula.error("a launcher in C cannot compute this from the sizes that it is given; use "
                       "integer arithmetic, such as // and cdiv");
}

/// The buffer that a call of `size` or `stride` is about.
const tuner::Workload::Argument *Formulas::findBuffer(const Formula &call) const {
  if (!isCallOf(call, "size") && !isCallOf(call, "stride"))
    return nullptr;
  call.evaluate(scope); // This checks the arguments.
  const std::string &name = tuner::asBuffer(call.operands[0].evaluate(scope))->name;
  return llvm::find_if(buffers, [&](const auto &buffer) { return buffer.name == name; });
}

int64_t Formulas::countItems(const Formula &list) const {
  return list.kind == Kind::Tuple ? std::ssize(list.operands)
                                  : std::ssize(list.evaluateList(scope));
}

/// The formula for one item of `list`. As in a workload, a lone value counts as a list of one.
Formula Formulas::pick(const Formula &list, int64_t index) const {
  if (list.kind == Kind::Tuple) {
    int64_t count = std::ssize(list.operands);
    if (index < -count || index >= count)
      throw refuse(list);
    return list.operands[index < 0 ? index + count : index];
  }
  if (list.kind == Kind::Operator && list.text == "if") {
    if (findInputs(list.operands[0]).empty())
      return pick(list.operands[list.operands[0].evaluateCondition(scope) ? 1 : 2], index);
    return makeOperator(
        "if", {list.operands[0], pick(list.operands[1], index), pick(list.operands[2], index)});
  }
  if (!list.evaluate(scope).getIf<Constant::Tuple>())
    return list;
  if (!findInputs(list).empty())
    throw refuse(list);
  return makeOperator("[]", {list, makeNumber(index)});
}

/// Replaces each `size(buffer, axis)` by the formula in the buffer's shape.
Formula Formulas::expandSizes(Formula formula) const {
  if (isCallOf(formula, "size"))
    return expandCall(formula);
  for (Formula &operand : formula.operands)
    operand = expandSizes(std::move(operand));
  return formula;
}

/// The formula that a call of `size` or `stride` stands for.
Formula Formulas::expandCall(const Formula &call) const {
  const tuner::Workload::Argument &buffer = *findBuffer(call);
  int64_t axis = call.operands[1].evaluateInteger(scope);
  if (call.text == "size")
    return expandSizes(pick(*buffer.shape, axis));
  if (buffer.strides)
    return pick(*buffer.strides, axis);
  int64_t rank = countItems(*buffer.shape);
  Formula product = makeNumber(1);
  for (int64_t inner = (axis + rank) % rank + 1; inner < rank; ++inner)
    product = makeOperator("*", {product, pick(*buffer.shape, inner)});
  return product;
}

void Formulas::define(const Formula &formula, const std::string &variable, bool isCertain) {
  Definition &definition = definitions[expandSizes(formula).str()];
  if (isCertain)
    definition = {{variable}, true};
  else if (!definition.isCertain)
    definition.variables.push_back(variable);
}

const Formulas::Definition *Formulas::findDefinition(const Formula &formula) const {
  auto found = definitions.find(expandSizes(formula).str());
  return found == definitions.end() ? nullptr : &found->second;
}

std::vector<Formulas::Input> Formulas::findInputs(const Formula &formula) const {
  if (const Definition *definition = findDefinition(formula))
    return {{formula, definition->variables.front()}};
  if (findBuffer(formula))
    return findInputs(expandCall(formula));
  std::vector<Input> inputs;
  for (const Formula &operand : formula.operands)
    llvm::append_range(inputs, findInputs(operand));
  return inputs;
}

void Formulas::addCondition(std::string condition) {
  if (!llvm::is_contained(conditions, condition))
    conditions.push_back(std::move(condition));
}

/// If several arguments are defined by the same formula, any of them could be meant, so the
/// launcher checks that they are equal.
std::string Formulas::use(const Definition &definition) {
  const std::string &first = definition.variables.front();
  for (const std::string &other : llvm::drop_begin(definition.variables))
    addCondition(formatv("{0} == {1}", other, first));
  usedVariables.insert(first);
  return "(int64_t)" + first;
}

std::string Formulas::write(const Formula &formula) {
  if (const Definition *definition = findDefinition(formula))
    return use(*definition);
  if (findInputs(formula).empty()) {
    Constant value = formula.evaluate(scope);
    if (!value.getIf<int64_t>() && !value.getIf<bool>())
      throw refuse(formula);
    return spellInteger(formula.evaluateInteger(scope));
  }
  if (findBuffer(formula))
    return write(expandCall(formula));
  if (formula.kind == Kind::Operator)
    return writeOperator(formula);
  if (formula.kind != Kind::Call)
    throw refuse(formula);
  // Evaluating it on any numbers finds an unknown function or a wrong count of arguments.
  Formula trial = formula;
  llvm::fill(trial.operands, Formula{.location = formula.location, .literal = {int64_t{1}}});
  trial.evaluate(scope);
  return writeOperation(formula);
}

std::string Formulas::writeOperator(const Formula &formula) {
  StringRef op = formula.text;
  const std::vector<Formula> &operands = formula.operands;
  const Formula &first = operands.front(), &last = operands.back();
  if (op == "and")
    return write(makeOperator("if", {first, last, first}));
  if (op == "or")
    return write(makeOperator("if", {first, first, last}));
  if (op == "if" && findInputs(first).empty())
    return write(operands[first.evaluateCondition(scope) ? 1 : 2]);
  if (op == "[]" && findInputs(last).empty())
    return write(pick(first, last.evaluateInteger(scope)));
  if (op == "in" || op == "not in") {
    std::vector<std::string> tests;
    for (int64_t index : llvm::seq(countItems(last)))
      tests.push_back(write(makeOperator("==", {first, pick(last, index)})));
    return formatv("(({0}) {1} 0)", tests.empty() ? "0" : llvm::join(tests, " || "),
                   op == "in" ? "!=" : "==");
  }
  return writeOperation(formula);
}

std::string Formulas::writeOperation(const Formula &formula) {
  StringRef op = formula.text;
  op.consume_front("triton.");
  auto operands =
      llvm::map_to_vector(formula.operands, [&](const Formula &one) { return write(one); });
  std::string text = spellOperation(op, operands);
  if (text.empty())
    throw refuse(formula);
  return text;
}

std::array<std::string, 3> Formulas::writeGrid(const Formula &grid) {
  std::array<std::string, 3> sizes = {"1", "1", "1"};
  size_t rank = countItems(grid);
  if (rank == 0 || rank > sizes.size())
    throw grid.error(formatv("a grid has 1 to 3 axes, not {0}", rank));
  for (size_t axis : llvm::seq(rank))
    sizes[axis] = write(pick(grid, axis));
  return sizes;
}

void Formulas::require(const Formula &test) {
  if (findInputs(test).empty())
    return;
  try {
    addCondition(write(test) + " != 0");
  } catch (const Error &) {
    for (const Input &input : findInputs(test))
      addCondition(formatv("{0} == {1}", write(input.formula),
                           spellInteger(input.formula.evaluateInteger(scope))));
  }
}

void Formulas::requireUnchanged(const Formula &formula) {
  require(makeOperator("==", {formula, {.literal = formula.evaluate(scope)}}));
}

} // namespace ridge::aot
