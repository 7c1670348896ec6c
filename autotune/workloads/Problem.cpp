#include "autotune/workloads/Problem.h"

#include "autotune/job/CompilerKnobs.h"
#include "lib/core/LongArrays.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using llvm::formatv;
using llvm::StringRef;

/// More than this could not be ranked in a reasonable time.
static constexpr size_t kMaxConfigs = 200'000;

template <typename Range>
static auto findNamed(const Range &items, StringRef name) -> decltype(&*items.begin()) {
  auto found = llvm::find_if(items, [&](const auto &item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

template <typename Range>
static std::vector<std::string> getNamesOf(const Range &items) {
  std::vector<std::string> names;
  for (const auto &item : items)
    names.push_back(item.name);
  return names;
}

Problem Problem::load(const ProblemFiles &files, const Config &overrides, bool isGpu) {
  Workload workload = Workload::parse(files.workloadText, files.workloadPath);
  KernelRef kernel =
      files.parseKernel(files.kernelName.empty() ? workload.kernelName : files.kernelName);
  return {std::move(kernel), std::move(workload), overrides, isGpu};
}

Problem Problem::load(const std::string &kernelPath, StringRef kernelName,
                      const std::string &workloadPath, const Config &overrides, bool isGpu) {
  return load(ProblemFiles::read(kernelPath, kernelName, workloadPath), overrides, isGpu);
}

Problem::Problem(KernelRef kernel, Workload source, const Config &overrides, bool isGpu)
    : function(std::move(kernel)), workload(std::move(source)), isGpu(isGpu) {
  applyOverrides(overrides);
  names = {{"gpu", {isGpu}}};
  names.update(workload.problem);
  checkNames();
  checkProblemRequirements();
  for (const Workload::Argument &argument : workload.arguments)
    if (argument.shape)
      declareBuffer(argument);
}

/// `value` as the same kind of thing as `model`, or else what that kind is called.
static std::variant<Constant, std::string> convertLike(const Constant &model, Constant value) {
  const auto *integer = value.getIf<int64_t>();
  if (model.getIf<double>() && integer)
    return Constant{static_cast<double>(*integer)};
  if (model.getIf<bool>() && integer && (*integer == 0 || *integer == 1))
    return Constant{*integer == 1};
  if (model.getIf<int64_t>() && value.getIf<bool>())
    return Constant{int64_t{*value.getIf<bool>()}};
  if (model.getIf<std::string>() || model.value.index() == value.value.index())
    return value;
  if (!model.getIf<ElementType>())
    return model.getIf<double>() ? "a number" : model.getIf<bool>() ? "0 or 1" : "an integer";
  auto types = llvm::map_range(allElementTypes(), [](ElementType type) { return toString(type); });
  return "one of " + llvm::join(types, ", ");
}

void Problem::applyOverrides(const Config &overrides) {
  for (const auto &[name, value] : overrides) {
    const Constant *model = workload.problem.find(name);
    if (!model && findNamed(space().knobs, name))
      throw Error({workload.path}, formatv("'{0}' is a knob, not a part of the problem; give it "
                                           "with --config or --configs",
                                           name));
    if (!model)
      throw Error({workload.path},
                  "the problem has no " + quoteWithChoices(name, workload.problem.names()));
    auto converted = convertLike(*model, value);
    if (const auto *expected = std::get_if<std::string>(&converted))
      throw Error({workload.path},
                  formatv("cannot set {0} to {1}; it must be {2}", name, spell(value), *expected));
    workload.problem.set(name, std::get<Constant>(converted));
  }
}

std::vector<std::string> Problem::getKnobNames() const {
  std::vector<std::string> knobs = getNamesOf(space().knobs);
  for (const frontend::Parameter &parameter : function->parameters())
    if (parameter.isConstexpr && !llvm::is_contained(knobs, parameter.name) &&
        !findNamed(workload.arguments, parameter.name) && !sizes().find(parameter.name))
      knobs.push_back(parameter.name);
  for (StringRef option : kCompilerKnobs)
    if (!llvm::is_contained(knobs, option))
      knobs.push_back(option.str());
  return knobs;
}

/// The names that any of the workload's formulas use.
static llvm::StringSet<> findUsedNames(const Workload &workload) {
  std::vector<std::optional<Formula>> formulas = {workload.grid, workload.relativeTolerance,
                                                  workload.absoluteTolerance};
  for (const Workload::Argument &argument : workload.arguments)
    llvm::append_values(formulas, argument.type, argument.shape, argument.strides, argument.init,
                        argument.value);
  for (const Workload::Condition &requirement : workload.requirements)
    formulas.emplace_back(requirement.test);
  for (const Workload::Space *space : {&workload.cpuSpace, &workload.gpuSpace}) {
    for (const auto &knob : llvm::concat<const Workload::Definition>(space->knobs, space->defaults))
      formulas.emplace_back(knob.value);
    for (const Workload::Condition &constraint : space->constraints)
      formulas.emplace_back(constraint.test);
  }
  llvm::StringSet<> used;
  for (const std::optional<Formula> &formula : formulas)
    if (formula)
      used.insert_range(formula->getNames());
  return used;
}

/// A misspelt entry of the problem would leave its parameter at the kernel's default, unnoticed.
static void checkProblemNames(const Workload &workload,
                              const std::vector<std::string> &parameters) {
  std::vector<std::string> unset = parameters;
  std::erase_if(unset, [&](const std::string &name) {
    return workload.problem.find(name) || findNamed(workload.arguments, name) ||
           findNamed(workload.cpuSpace.knobs, name) || findNamed(workload.gpuSpace.knobs, name);
  });
  llvm::StringSet<> used = findUsedNames(workload);
  used.insert_range(parameters);
  for (const std::string &name : workload.problem.names())
    if (std::string hint = used.contains(name) ? "" : suggestName(name, unset); !hint.empty())
      throw Error({workload.path}, formatv("nothing uses the problem's '{0}'{1}", name, hint));
}

void Problem::checkNames() const {
  std::vector<std::string> parameters = getNamesOf(function->parameters());
  std::vector<std::string> used = workload.grid.getNames();
  for (const Workload::Argument &argument : workload.arguments) {
    if (!llvm::is_contained(parameters, argument.name))
      throw Error(argument.location, function->name() + " has no parameter " +
                                         quoteWithChoices(argument.name, parameters));
    if (argument.value)
      llvm::append_range(used, argument.value->getNames());
  }

  llvm::append_range(used, parameters);
  for (StringRef option : kCompilerKnobs)
    used.push_back(option.str());
  for (const auto &knob :
       llvm::concat<const Workload::Definition>(workload.cpuSpace.knobs, workload.gpuSpace.knobs)) {
    if (names.find(knob.name))
      throw Error(knob.location, formatv("'{0}' is already a part of the problem", knob.name));
    if (llvm::is_contained(used, knob.name))
      continue;
    used.emplace_back("constraints");
    throw Error(knob.location, formatv("'{0}' is no parameter of {1}, and neither the grid nor "
                                       "an argument uses it{2}",
                                       knob.name, function->name(), suggestName(knob.name, used)));
  }
  for (const Workload::Definition &knob : space().defaults)
    if (!findNamed(space().knobs, knob.name))
      throw Error(knob.location, "the space has no knob " +
                                     quoteWithChoices(knob.name, getNamesOf(space().knobs)));
  checkProblemNames(workload, parameters);
}

/// "needs BLOCK >= n, but BLOCK=64,n=100"
static std::string describeBreach(const Workload::Condition &condition, const Config &scope) {
  Config values;
  for (const std::string &name : condition.test.getNames())
    if (const Constant *value = scope.find(name); value && !asBuffer(*value))
      values.set(name, *value);
  return "needs " + condition.text + (values.empty() ? "" : ", but " + values.str());
}

void Problem::checkProblemRequirements() const {
  for (const Workload::Condition &requirement : workload.requirements) {
    bool isAboutProblem = llvm::all_of(requirement.test.getNames(), [&](const std::string &name) {
      return names.find(name) || parseConstant(name);
    });
    if (isAboutProblem && !requirement.test.evaluateCondition(names))
      throw requirement.test.error("the problem " + describeBreach(requirement, names));
  }
}

void Problem::declareBuffer(const Workload::Argument &argument) {
  if (names.find(argument.name) || findNamed(space().knobs, argument.name))
    throw Error(argument.location,
                formatv("'{0}' names both a buffer and a size or knob", argument.name));
  std::vector<std::string> knobs = getKnobNames();
  if (llvm::any_of(getNamesInBuffer(argument), [&](const std::string &name) {
        return llvm::is_contained(knobs, name) || findNamed(tunedBuffers, name);
      }))
    tunedBuffers.push_back(argument);
  else
    names.set(argument.name, buffers.get(argument, names));
}

void Problem::allocate(Device &device) { buffers.allocate(device, {workload.path}); }

std::vector<Config> Problem::enumerateSpace() const {
  std::vector<Config> configs(1);
  for (const Workload::Definition &knob : space().knobs) {
    Constant::Tuple values;
    llvm::StringSet<> seen;
    for (Constant &value : knob.value.evaluateList(names))
      if (seen.insert(value.str()).second)
        values.push_back(std::move(value));
    if (values.empty())
      throw knob.value.error(formatv("{0} has no values", knob.name));
    if (configs.size() * values.size() > kMaxConfigs)
      throw Error(knob.location,
                  formatv("with this knob the space passes {0} configurations", kMaxConfigs));

    std::vector<Config> extended;
    for (const Config &config : configs)
      for (const Constant &value : values)
        extended.emplace_back(config).set(knob.name, value);
    configs = std::move(extended);
  }

  Config scope = names;
  for (const Workload::Condition &constraint : space().constraints) {
    std::erase_if(configs, [&](const Config &config) {
      scope.update(config);
      return !constraint.test.evaluateCondition(scope);
    });
    if (configs.empty())
      throw constraint.test.error("this constraint leaves no configuration in the space");
  }
  return configs;
}

std::string Problem::findUnknownKnob(const Config &config) const {
  std::vector<std::string> knobs = getKnobNames();
  for (const auto &[name, value] : config)
    if (!llvm::is_contained(knobs, name))
      return "the space has no knob " + quoteWithChoices(name, knobs);
  return "";
}

Config Problem::getDefaultConfig(const Config &partial) const {
  if (std::string mistake = findUnknownKnob(partial); !mistake.empty())
    throw Error({workload.path}, mistake);

  Config given;
  for (const Workload::Definition &knob : space().defaults)
    given.set(knob.name, knob.value.evaluate(names));
  given.update(partial);

  // The remaining knobs take the first values that the kernel can run with.
  bool isWhole = llvm::all_of(space().knobs, [&](auto &knob) { return given.find(knob.name); });
  std::vector<Config> configs(1);
  if (isWhole)
    for (const Workload::Definition &knob : space().knobs)
      configs[0].set(knob.name, {});
  else
    configs = enumerateSpace();
  Config scope = names;
  for (Config &config : configs) {
    config.update(given);
    scope.update(config);
    if (findDefect(scope).empty())
      return config;
  }
  return configs.front();
}

Config Problem::complete(const Config &partial) const {
  Config config;
  for (const auto &[name, value] : getDefaultConfig(partial))
    if (partial.find(name) || !isCompilerKnob(name))
      config.set(name, value);
  return config;
}

std::string Problem::findDefect(const Config &scope) const {
  for (const Workload::Condition &requirement : workload.requirements)
    if (!requirement.test.evaluateCondition(scope))
      return describeBreach(requirement, scope);
  return "";
}

bool appendScalar(const Constant &value, std::optional<ElementType> type, Call &call) {
  const auto *flag = value.getIf<bool>();
  const auto *integer = value.getIf<int64_t>();
  const auto *number = value.getIf<double>();
  ArgumentSpec spec = ArgumentSpec::ofConstant(value);
  uint64_t bits = 0;
  if (type && isFloat(*type) && (integer || number)) {
    spec = ArgumentSpec::ofScalar(*type);
    bits = encode(number ? *number : static_cast<double>(*integer), *type);
  } else if (number && !type) {
    spec = ArgumentSpec::ofScalar(ElementType::F32);
    bits = encode(*number, spec.type);
  } else if (flag && !(type && isFloat(*type))) {
    spec = ArgumentSpec::ofScalar(type.value_or(ElementType::I1));
    bits = *flag;
  } else if (integer) {
    spec = ArgumentSpec::ofInteger(*integer);
    if (type) {
      unsigned width = bitWidth(*type);
      if (isSignedInteger(*type) ? !llvm::isIntN(width, *integer) : !llvm::isUIntN(width, *integer))
        return false;
      spec = {ArgumentSpec::Kind::Scalar, *type, spec.isMultipleOf16};
    }
    bits = *integer & llvm::maskTrailingOnes<uint64_t>(bitWidth(spec.type));
  } else if (type || !value.getIf<Constant::None>()) {
    return false;
  }
  if (spec.isPassedAtLaunch())
    call.arguments.push_back({bits});
  call.signature.push_back(std::move(spec));
  return true;
}

void Problem::bindParameter(const frontend::Parameter &parameter, const Config &scope,
                            Call &call) const {
  const Workload::Argument *argument = findNamed(workload.arguments, parameter.name);
  SourceLocation location = argument ? argument->location : SourceLocation{workload.path};
  std::optional<Constant> value = parameter.defaultValue;
  if (argument && argument->value)
    value = argument->value->evaluate(scope);
  else if (const Constant *named = scope.find(parameter.name))
    value = *named;
  if (!value)
    throw Error(location, formatv("nothing gives a value to the parameter '{0}' of {1}; add it "
                                  "to [arguments]{2}",
                                  parameter.name, function->name(),
                                  parameter.isConstexpr ? " or [space]" : ""));

  const BufferLayout *layout = asBuffer(*value);
  if (parameter.isConstexpr && !layout) {
    call.signature.push_back(ArgumentSpec::ofConstant(*value));
    return;
  }
  if (layout && !parameter.isConstexpr) {
    call.arguments.push_back(buffers.locate(*layout));
    call.signature.push_back(ArgumentSpec::ofPointer(layout->type, call.arguments.back().bits));
    allowArrayOf(layout->span, call.options);
    return;
  }
  std::optional<ElementType> type = parameter.annotatedType;
  if (argument && argument->type)
    type = argument->type->evaluateType(scope);
  if (layout || !appendScalar(*value, type, call))
    throw Error(location, formatv("cannot pass {0} as the {1} parameter '{2}'", spell(*value),
                                  layout ? "constexpr"
                                  : type ? toString(*type)
                                         : "run-time",
                                  parameter.name));
}

Config Problem::getScope(const Config &config) const {
  Config scope = getKnobScope(config);
  for (const Workload::Argument &argument : tunedBuffers)
    scope.set(argument.name, buffers.get(argument, scope));
  return scope;
}

Config Problem::getKnobScope(const Config &config) const {
  CompileOptions options = config.applyTo({});
  Config scope = names;
  scope.update({{kNumWarps.str(), {int64_t{options.numWarps}}},
                {kNumStages.str(), {int64_t{options.numStages}}},
                {kSpecialiseWarps.str(), {options.specialisesWarps}},
                {kNumCtas.str(), {int64_t{options.numCtas}}}});
  scope.update(config);
  return scope;
}

Candidate Problem::bind(const Config &config) const {
  Candidate candidate{config};
  try {
    candidate.call.options = config.applyTo({});
  } catch (const Error &error) {
    candidate.defect = error.what();
    return candidate;
  }
  candidate.defect = findDefect(getKnobScope(config));
  if (!candidate.defect.empty())
    return candidate;

  Config scope = getScope(config);
  for (const frontend::Parameter &parameter : function->parameters())
    bindParameter(parameter, scope, candidate.call);

  std::vector<int64_t> grid = workload.grid.evaluateExtents(scope, "grid's size");
  if (grid.empty() || grid.size() > 3)
    throw workload.grid.error(formatv("a grid has 1 to 3 axes, not {0}", grid.size()));
  for (auto [axis, size] : llvm::enumerate(grid)) {
    if (!llvm::isInt<32>(size))
      candidate.defect =
          formatv("needs {0} programs along axis {1}, but the limit is {2}", size, axis, INT32_MAX);
    candidate.call.grid.size[axis] = static_cast<int32_t>(size);
  }
  return candidate;
}

Job Problem::makeJob(llvm::ArrayRef<Config> configs) const {
  Job job{.kernel = function, .problem = sizes(), .ownsMemory = true};
  for (const Workload::Argument &argument : workload.arguments)
    if (argument.shape)
      job.dataKey += (argument.init ? argument.init->str() : "") + ";";
  for (const Config &config : configs)
    job.candidates.push_back(bind(config));
  job.indexArrays = buffers.getIndexArrays();

  auto evaluate = [&](const std::optional<Formula> &tolerance) -> std::optional<double> {
    if (!tolerance)
      return std::nullopt;
    double value = tolerance->evaluateNumber(names);
    if (!(value >= 0))
      throw tolerance->error("a tolerance cannot be negative");
    return value;
  };
  job.tolerance = {evaluate(workload.relativeTolerance), evaluate(workload.absoluteTolerance)};
  return job;
}

} // namespace ridge::tuner
