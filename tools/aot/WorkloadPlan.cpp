#include "tools/aot/WorkloadPlan.h"

#include "autotune/job/CompilerKnobs.h"
#include "lib/core/LongArrays.h"
#include "tools/aot/CText.h"
#include "tools/aot/Completeness.h"
#include "tools/aot/Formulas.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::ArrayRef;
using llvm::formatv;
using tuner::Config;
using tuner::Formula;
using tuner::Workload;

/// A launcher picks the variant of least cost. Each specialisation of a variant (an aligned
/// argument, say) is worth as much as a tuned size that is nearer by a factor of two. A stride of 1
/// decides whether accesses vectorise at all, so it gets this much more weight.
static constexpr int kUnitStrideMerit = 32;

namespace {

/// How much a variant assumes of its arguments, from most to least.
enum class Level : uint8_t { AsTuned, AnySize, AnyAlignment, AnyStride };

/// One of the kernel's parameters, as the workload sees it.
struct Slot {
  enum class Role : uint8_t {
    /// A constexpr or None.
    Compiled,
    /// It depends on a knob, which the caller does not know.
    Computed,
    Passed,
  };

  Role role = Role::Passed;
  std::optional<Formula> formula;
  /// What a variant that assumes nothing takes it as.
  ArgumentSpec general;
  /// An integer that follows from the problem's sizes.
  bool isSized = false;
  bool isStride = false;

  bool isSize() const { return isSized && !isStride; }
};

class Planner {
public:
  explicit Planner(ArrayRef<Choice> choices);

  Launcher plan();
  /// The problem's sizes that constexprs depend on and that cannot be recovered from any run-time
  /// argument.
  std::set<std::string> findCompiledSizes() const;

private:
  const Config &sizes() const { return choices.front().problem.sizes(); }
  bool isShared(const std::string &size) const;
  std::string getVariable(size_t slot) const;
  std::string getSizeVariable(const std::string &size) const;

  Slot describe(size_t index, const Choice &choice, const ArgumentSpec &spec) const;
  void merge(size_t index, const Slot &other);
  Formulas makeFormulas(const Choice &choice) const;
  void requireOfUnmaskedAxes(const Choice &choice, const autotune::Tiling &tiling,
                             Formulas &formulas) const;
  Variant makeVariant(size_t index, Formulas &formulas) const;
  std::string writeDistance(const Choice &choice) const;
  Formula makeSpan(const tuner::BufferLayout &buffer, const Config &scope) const;
  bool canCompute(const Formula &formula, const Formulas &formulas) const;
  bool requireShortArrays(const Choice &choice, Formulas &formulas, Variant &variant) const;
  void addLevels(const Variant &tuned, const tuner::Call &call, const std::string &distance,
                 Level first = Level::AsTuned);

  ArrayRef<Choice> choices;
  const Workload &workload;
  const std::vector<frontend::Parameter> &formals;
  std::vector<tuner::Call> calls;
  std::vector<Slot> slots;
  /// The integer sizes that are the same in every call, because they are compiled in.
  std::set<std::string> fixedSizes;
  std::set<std::string> usedVariables;
  Launcher launcher;
};

} // namespace

static bool isInteger(const Constant &value) {
  return value.getIf<int64_t>() || value.getIf<bool>();
}

static bool usesKnob(const Choice &choice, const Formula &formula) {
  return llvm::any_of(formula.getNames(), [&](const std::string &name) {
    return choice.config.find(name) || tuner::isCompilerKnob(name);
  });
}

Planner::Planner(ArrayRef<Choice> choices)
    : choices(choices), workload(choices.front().problem.source()),
      formals(choices.front().problem.kernel()->parameters()),
      launcher{choices.front().problem.kernel()} {
  for (const auto &[name, value] : sizes())
    if (!isInteger(value) && !isShared(name))
      throw Error(formatv("the variants of one launcher cannot differ in {0}; write one for each "
                          "value, with a --name of its own",
                          name));

  for (const Choice &choice : choices) {
    tuner::Candidate candidate = choice.problem.bind(choice.config);
    if (!candidate.defect.empty())
      throw Error(choice.config.str() + ": " + candidate.defect);
    for (auto [index, spec] : llvm::enumerate(candidate.call.signature))
      merge(index, describe(index, choice, spec));
    calls.push_back(std::move(candidate.call));
  }
  for (const std::string &size : findCompiledSizes())
    if (isShared(size))
      fixedSizes.insert(size);
}

bool Planner::isShared(const std::string &size) const {
  return llvm::all_of(choices, [&](const Choice &choice) {
    return *choice.problem.sizes().find(size) == *sizes().find(size);
  });
}

std::string Planner::getVariable(size_t slot) const {
  return makeIdentifier("arg", formals[slot].name, slot);
}

std::string Planner::getSizeVariable(const std::string &size) const {
  std::vector<std::string> names = sizes().names();
  return makeIdentifier("size", size, llvm::find(names, size) - names.begin());
}

Slot Planner::describe(size_t index, const Choice &choice, const ArgumentSpec &spec) const {
  const std::string &name = formals[index].name;
  Config scope = choice.problem.getScope(choice.config);
  auto argument =
      llvm::find_if(workload.arguments, [&](auto &entry) { return entry.name == name; });

  Slot slot{.general = {spec.kind, spec.type}};
  if (argument != workload.arguments.end() && argument->value)
    slot.formula = argument->value;
  else if (scope.find(name))
    slot.formula = makeName(name);

  if (formals[index].isConstexpr || spec == ArgumentSpec::ofConstant({})) {
    slot.role = Slot::Role::Compiled;
    return slot;
  }
  if (!spec.isPassedAtLaunch())
    slot.general = ArgumentSpec::ofScalar(ElementType::I32);
  if (slot.general.kind == ArgumentSpec::Kind::Pointer || !slot.formula)
    return slot;
  if (usesKnob(choice, *slot.formula)) {
    slot.role = Slot::Role::Computed;
  } else if (!isFloat(slot.general.type)) {
    slot.isStride = slot.formula->kind == Formula::Kind::Call && slot.formula->text == "stride";
    slot.isSized = llvm::any_of(slot.formula->getNames(), [&](const std::string &used) {
      const Constant *value = scope.find(used);
      return value && (tuner::asBuffer(*value) || (sizes().find(used) && isInteger(*value)));
    });
  }
  return slot;
}

void Planner::merge(size_t index, const Slot &other) {
  if (index == slots.size())
    return slots.push_back(other);
  Slot &slot = slots[index];
  auto isPlainInteger = [](const Slot &slot) {
    return slot.general == ArgumentSpec::ofScalar(ElementType::I32) ||
           slot.general == ArgumentSpec::ofScalar(ElementType::I64);
  };
  if (slot.role == other.role && isPlainInteger(slot) && isPlainInteger(other))
    slot.general.type = std::max(slot.general.type, other.general.type);
  else if (slot.role != other.role || slot.general != other.general)
    throw Error(formatv("the variants of one launcher cannot differ in the type of '{0}'",
                        formals[index].name));
}

Formulas Planner::makeFormulas(const Choice &choice) const {
  Formulas formulas(choice.problem.getScope(choice.config), workload.arguments);
  for (auto [index, slot] : llvm::enumerate(slots))
    if (slot.isSized)
      formulas.define(*slot.formula, getVariable(index), slot.formula->text == formals[index].name);
  for (const auto &[name, value] : sizes())
    if (isInteger(value) && !fixedSizes.contains(name) &&
        formulas.findInputs(makeName(name)).empty())
      formulas.define(makeName(name), getSizeVariable(name), /*isCertain=*/true);
  return formulas;
}

std::set<std::string> Planner::findCompiledSizes() const {
  std::set<std::string> found = fixedSizes;
  Formulas formulas = makeFormulas(choices.front());
  for (const Slot &slot : slots)
    if (slot.role == Slot::Role::Compiled && slot.formula)
      for (const Formulas::Input &input : formulas.findInputs(*slot.formula))
        if (input.variable == getSizeVariable(input.formula.text))
          found.insert(input.formula.text);
  return found;
}

/// Requires each division by `length` in `grid` to be exact, if it is in the tuned problem.
static void requireWholeTiles(const Formula &grid, int64_t length, const Config &scope,
                              Formulas &formulas) {
  for (const Formula &operand : grid.operands)
    requireWholeTiles(operand, length, scope, formulas);
  if ((grid.text != "cdiv" && grid.text != "//") || grid.operands.size() != 2 ||
      grid.operands[1].evaluate(scope) != Constant{length})
    return;
  Formula size = grid.operands[0];
  // `(n + BLOCK - 1) // BLOCK` divides `n`.
  if (grid.text == "//" && llvm::mod(size.evaluateInteger(scope), length) == length - 1)
    size = makeOperator("+", {size, makeNumber(1)});
  Formula test = makeOperator("==", {makeOperator("%", {size, grid.operands[1]}), makeNumber(0)});
  if (test.evaluateCondition(scope))
    formulas.require(test);
}

/// Where the kernel has no mask, only the workload says how long an axis is: by its grid, or by
/// what its space asks of the knob that is the tile's length.
void Planner::requireOfUnmaskedAxes(const Choice &choice, const autotune::Tiling &tiling,
                                    Formulas &formulas) const {
  Config scope = choice.problem.getScope(choice.config);
  for (auto [axis, length] : tiling.unmaskedTiles)
    requireWholeTiles(workload.grid.operands.size() > axis &&
                              workload.grid.kind == Formula::Kind::Tuple
                          ? workload.grid.operands[axis]
                          : workload.grid,
                      length, scope, formulas);

  const Workload::Space &space = choice.problem.space();
  for (const auto &[name, location, values] : space.knobs) {
    const Constant *value = scope.find(name);
    if (!value || llvm::none_of(tiling.axes, [&](const autotune::TiledAxis &axis) {
          return !axis.isBounded && axis.origin == 0 && *value == Constant{axis.length};
        }))
      continue;
    std::vector<Formula> tests = {makeOperator(
        values.evaluate(scope).getIf<Constant::Tuple>() ? "in" : "==", {makeName(name), values})};
    for (const Workload::Condition &constraint : space.constraints)
      if (llvm::is_contained(constraint.test.getNames(), name))
        tests.push_back(constraint.test);
    // A configuration from outside the space is the user's own decision.
    for (const Formula &test : tests)
      if (test.evaluateCondition(scope))
        formulas.require(test);
  }
}

Variant Planner::makeVariant(size_t index, Formulas &formulas) const {
  const Choice &choice = choices[index];
  Variant variant{choice.problem.sizes(), choice.config, calls[index].signature,
                  calls[index].options};
  for (auto [position, slot] : llvm::enumerate(slots)) {
    std::string &value = variant.values.emplace_back();
    if (slot.role == Slot::Role::Passed) {
      value = getVariable(position);
    } else if (slot.role == Slot::Role::Computed && !isFloat(slot.general.type)) {
      value = formulas.write(*slot.formula);
    } else if (slot.formula) {
      formulas.requireUnchanged(*slot.formula);
      if (slot.role == Slot::Role::Computed)
        value = formatv("({0}){1:e17}", spellScalarType(slot.general.type),
                        slot.formula->evaluateNumber(choice.problem.getScope(choice.config)));
    }
  }
  variant.grid = formulas.writeGrid(workload.grid);
  for (const Workload::Condition &requirement : workload.requirements)
    if (usesKnob(choice, requirement.test))
      formulas.require(requirement.test);
  requireOfUnmaskedAxes(choice, analyseCoverage(*launcher.kernel, variant).tiling, formulas);
  return variant;
}

/// Whether the launcher's parameters are all that the formula needs.
bool Planner::canCompute(const Formula &formula, const Formulas &formulas) const {
  return llvm::all_of(formulas.findInputs(formula), [&](const Formulas::Input &input) {
    return llvm::any_of(launcher.parameters, [&](const Parameter &parameter) {
      return parameter.variable == input.variable;
    });
  });
}

static Formula makeCall(const std::string &function, std::vector<Formula> operands) {
  return {.kind = Formula::Kind::Call, .text = function, .operands = std::move(operands)};
}

/// How many elements lie between a buffer's first and last. A caller may pass strides that the
/// workload does not give it, and a kernel may use them for any buffer of the same layout.
Formula Planner::makeSpan(const tuner::BufferLayout &buffer, const Config &scope) const {
  Formula span = makeNumber(1);
  for (auto [axis, tunedStride] : llvm::enumerate(buffer.strides)) {
    std::vector<Formula> place = {makeName(buffer.name), makeNumber(axis)};
    std::vector<Formula> strides = {makeCall("stride", place)};
    bool isPassed = llvm::any_of(slots, [&](const Slot &slot) {
      return slot.isStride && slot.formula->str() == strides.front().str();
    });
    for (const Slot &slot : slots)
      if (!isPassed && slot.isSized && slot.formula->evaluateInteger(scope) == tunedStride)
        strides.push_back(*slot.formula);
    for (size_t index : llvm::seq(strides.size()))
      strides.push_back(makeOperator("-", {makeNumber(0), strides[index]}));
    Formula steps = makeOperator("-", {makeCall("size", place), makeNumber(1)});
    span = makeOperator("+", {span, makeOperator("*", {steps, makeCall("max", strides)})});
  }
  return span;
}

/// Returns false if the launcher cannot tell how long some array is.
bool Planner::requireShortArrays(const Choice &choice, Formulas &formulas, Variant &variant) const {
  Config scope = choice.problem.getScope(choice.config);
  // With a negative stride, an array would begin before its pointer.
  std::string areForward;
  for (auto [index, slot] : llvm::enumerate(slots))
    if (slot.isSized)
      areForward += getVariable(index) + " < 0 ? 0 : ";
  for (const Workload::Argument &argument : workload.arguments) {
    if (!argument.shape)
      continue;
    Formula span = makeSpan(*tuner::asBuffer(*scope.find(argument.name)), scope);
    if (!canCompute(span, formulas))
      return false;
    formulas.require(makeOperator("<=", {span, makeNumber(kMaxShortArrayElements)}));
    variant.spans[argument.name] = areForward + formulas.write(span);
  }
  variant.conditions = formulas.conditions;
  return true;
}

/// The product of the factors by which a call's sizes are off those of `choice`.
std::string Planner::writeDistance(const Choice &choice) const {
  std::string distance;
  auto compare = [&](const std::string &variable, const Formula &formula) {
    auto evaluate = [&](const Choice &in) {
      return formula.evaluateInteger(in.problem.getScope(in.config));
    };
    int64_t tuned = evaluate(choice);
    if (llvm::any_of(choices, [&](const Choice &other) { return evaluate(other) != tuned; }))
      distance += formatv(" * ridge_distance((double){0}, {1}.0)", variable, tuned);
  };
  for (auto [index, slot] : llvm::enumerate(slots))
    if (slot.isSize())
      compare(getVariable(index), *slot.formula);
  for (const std::string &size : sizes().names())
    if (usedVariables.contains(getSizeVariable(size)))
      compare(getSizeVariable(size), makeName(size));
  return distance;
}

void Planner::addLevels(const Variant &tuned, const tuner::Call &call, const std::string &distance,
                        Level first) {
  for (Level level : {Level::AsTuned, Level::AnySize, Level::AnyAlignment, Level::AnyStride}) {
    if (level < first)
      continue;
    Variant variant = tuned;
    int merit = 0;
    for (auto [slot, spec] : llvm::zip(slots, variant.signature)) {
      if (slot.role == Slot::Role::Compiled)
        continue;
      bool isSize = slot.isSize() || slot.role == Slot::Role::Computed;
      if (spec.isPassedAtLaunch()) {
        spec.isMultipleOf16 &= level < (isSize ? Level::AnySize : Level::AnyAlignment);
        merit += spec.isMultipleOf16;
      } else if (level < (isSize ? Level::AnySize : Level::AnyStride)) {
        merit += isSize ? 1 : kUnitStrideMerit;
      } else {
        spec = slot.general;
      }
    }
    variant.cost = formatv("0x1p-{0}{1}", merit, distance);
    variant.isOptional = level != Level::AsTuned;
    if (level != first && variant.signature == launcher.variants.back().signature)
      continue;
    try {
      llvm::append_range(variant.conditions, writeRequirements(*launcher.kernel, variant, call));
      launcher.variants.push_back(std::move(variant));
    } catch (const CompilationError &) {
      if (!variant.isOptional)
        throw;
    }
  }
}

Launcher Planner::plan() {
  std::vector<Formulas> formulas;
  std::vector<Variant> tuned;
  for (auto [index, choice] : llvm::enumerate(choices)) {
    tuned.push_back(makeVariant(index, formulas.emplace_back(makeFormulas(choice))));
    usedVariables.insert(formulas.back().usedVariables.begin(),
                         formulas.back().usedVariables.end());
  }

  for (auto [index, slot] : llvm::enumerate(slots))
    if (slot.role == Slot::Role::Passed)
      launcher.parameters.push_back({getVariable(index), formals[index].name, slot.general.type,
                                     slot.general.kind == ArgumentSpec::Kind::Pointer});
  Config fixed;
  for (const auto &[name, value] : sizes()) {
    if (usedVariables.contains(getSizeVariable(name)))
      launcher.parameters.push_back({getSizeVariable(name)});
    if (fixedSizes.contains(name))
      fixed.set(name, value);
  }

  for (auto [choice, call, variant, formulas] : llvm::zip(choices, calls, tuned, formulas)) {
    // The requirements that use no knob are tested only if the launcher's parameters are enough.
    for (const Workload::Condition &requirement : workload.requirements)
      if (canCompute(requirement.test, formulas))
        formulas.require(requirement.test);
    variant.conditions = formulas.conditions;
    Variant forShort = variant;
    bool isShort =
        !allowsLongArrays(variant.options) && requireShortArrays(choice, formulas, forShort);
    if (isShort)
      addLevels(forShort, call, writeDistance(choice));
    // At equal cost the earlier variant runs, so these are left for what the others refuse.
    allowLongArrays(variant.options);
    addLevels(variant, call, writeDistance(choice), isShort ? Level::AnySize : Level::AsTuned);
    launcher.notes.push_back(
        formatv("For {0}: {1} ({2}).", variant.problem.str(), variant.config.str(), choice.origin));
  }
  if (!fixed.empty())
    launcher.notes.push_back("Compiled in: " + fixed.str() + ".");
  for (const Workload::Condition &requirement : workload.requirements)
    launcher.notes.push_back("Requires " + requirement.text + ".");
  return std::move(launcher);
}

Launcher planForWorkload(ArrayRef<Choice> choices) { return Planner(choices).plan(); }

bool differsOnlyInSize(const Choice &base, const Choice &other) {
  std::set<std::string> compiled = Planner(base).findCompiledSizes();
  for (const auto &[name, value] : base.problem.sizes())
    if ((!isInteger(value) || compiled.contains(name)) &&
        *other.problem.sizes().find(name) != value)
      return false;
  auto getPointee = [](const ArgumentSpec &spec) {
    return spec.kind == ArgumentSpec::Kind::Pointer ? std::optional(spec.type) : std::nullopt;
  };
  return std::ranges::equal(base.problem.bind(base.config).call.signature,
                            other.problem.bind(other.config).call.signature, {}, getPointee,
                            getPointee);
}

} // namespace ridge::aot
