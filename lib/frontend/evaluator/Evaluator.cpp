// Frames, calls and the placing of errors.

#include "lib/frontend/evaluator/Evaluator.h"

#include "lib/frontend/Errors.h"
#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/ConstantOperators.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace ridge::frontend {

/// The most callers that a diagnostic lists; the kernel's own line is always among them.
static constexpr size_t kMaxCallersShown = 8;
/// The evaluation budget that every global constant gets, even after its file's shared budget is
/// spent. It is enough for a simple expression.
static constexpr Allowance kLeastAllowance = {.steps = 100, .bytes = 2048};

Constant evaluateConstant(const Node &expression, const Scope &scope, Allowance *shared) {
  try {
    return toConstant(Evaluator(nullptr).runExpression(expression, scope, shared));
  } catch (const Rejection &) {
    return makeUnusable("not a constant that can be worked out without running Python (line " +
                        Twine(expression.position.line) + ")");
  }
}

std::optional<bool> evaluateCondition(const Node &expression, const Scope &scope,
                                      Allowance *shared) {
  try {
    return requireTruth(Evaluator(nullptr).runExpression(expression, scope, shared), "a condition");
  } catch (const Rejection &) {
    return std::nullopt;
  }
}

Object Evaluator::runExpression(const Node &expression, const Scope &scope, Allowance *shared) {
  if (shared)
    left = {std::max(shared->steps / 2, kLeastAllowance.steps),
            std::max(shared->bytes / 2, kLeastAllowance.bytes)};
  llvm::scope_exit settle([&, given = left] {
    if (shared)
      *shared = {shared->steps - (given.steps - left.steps),
                 shared->bytes - (given.bytes - left.bytes)};
  });
  pushFrame(scope, nullptr);
  return evaluate(expression);
}

void Evaluator::runKernel(const ParsedFunction &kernel, std::vector<Object> arguments) {
  entryBlock = builder->getBlock();
  for (auto [index, parameter, argument] : llvm::enumerate(kernel.parameters(), arguments)) {
    auto *tensor = argument.getIf<Tensor>();
    if (tensor && tensor->type.isPointer)
      tensor->type.isConst = kernel.isConstPointer(index);
    if (parameter.annotatedType && (tensor ? !tensor->type.isPointer : argument.isNumber()))
      argument = tensor ? builder->cast(argument, *parameter.annotatedType)
                        : builder->constant(argument, *parameter.annotatedType);
  }
  try {
    runFunction(kernel, std::move(arguments));
  } catch (const FailedAssertion &rejection) {
    throw CompileTimeAssertionFailure(explain(rejection));
  } catch (const UnsupportedSyntax &rejection) {
    throw UnsupportedLanguageConstruct(explain(rejection));
  } catch (const Rejection &rejection) {
    throw CompilationError(explain(rejection));
  }
}

std::optional<std::string> Evaluator::attempt(function_ref<void()> action) {
  size_t numFrames = frames.size();
  Block *parent = tiles().getBlock(), *trial = tiles().openBlock();
  std::optional<std::string> reason;
  try {
    action();
    parent->getOperations().splice(parent->end(), trial->getOperations());
  } catch (const Rejection &rejection) {
    reason = rejection.what();
    while (frames.size() > numFrames)
      frames.pop_back();
  }
  // Blocks that the action left open follow its own.
  for (Block *last = nullptr; last != trial; last->erase())
    last = &trial->getParent()->back();
  tiles().setInsertionPointToEnd(parent);
  return reason;
}

Platform &Evaluator::platform() {
  if (!ownPlatform)
    reject("the target is known only inside a kernel");
  return *ownPlatform;
}

int Evaluator::askNumWarps() {
  // Code for a CPU is cached without regard to warps, unless the kernel is known to ask for them.
  if (!platform().askTarget().isCuda() && !mayAskNumWarps(*frames.front().function))
    reject("on a CPU, only the kernel and the functions that it names can ask for its warps");
  return platform().askNumWarps();
}

TileBuilder &Evaluator::tiles() {
  if (!builder)
    reject("tensors exist only inside a kernel");
  return *builder;
}

void Evaluator::pushFrame(const Scope &scope, const ParsedFunction *function) {
  bool isCalled = !frames.empty();
  frames.push_back({.scope = scope, .function = function});
  frame().path.variables.resize(scope.tree.names.size());
  if (builder && !scope.source.isLibrary())
    frame().file = builder->getStringAttr(scope.source.file());
  if (builder && isCalled)
    frame().callSite = builder->getLoc();
}

void Evaluator::moveTo(Position position) {
  frame().position = position;
  if (!builder)
    return;
  // Ops from the library are placed at the user's call.
  if (!frame().file)
    return builder->setLoc(frame().callSite);
  Location loc = FileLineColLoc::get(frame().file, position.line, position.column);
  builder->setLoc(frame().callSite ? CallSiteLoc::get(loc, frame().callSite) : loc);
}

void Evaluator::countStep(const Node &node) {
  frame().position = node.position;
  if (--left.steps < 0)
    reject("the kernel grows past {0} operations when loops are unrolled and calls inlined; use "
           "range in place of tl.static_range",
           kMaxEvaluationSteps);
  if (depth > kMaxEvaluationDepth)
    reject("expressions, blocks and calls are nested more than {0} deep", kMaxEvaluationDepth);
}

void Evaluator::countBytes(size_t bytes) {
  left.bytes -= static_cast<int64_t>(bytes);
  if (left.bytes < 0)
    reject("compiling the kernel handles more than {0} MiB of tuples, strings and variables; "
           "unroll less, or make them smaller",
           kMaxEvaluationBytes >> 20);
}

std::vector<Evaluator::Variable> Evaluator::copyVariables() {
  for (const Variable &each : frame().path.variables)
    countBytes(sizeof each + each.value.countHeapBytes());
  return frame().path.variables;
}

std::vector<Object> Evaluator::enumerate(const Object &sequence) {
  std::vector<Object> items = enumerateItems(sequence);
  countBytes(items.size() * sizeof(Object));
  return items;
}

Object Evaluator::call(const Object &callee, Arguments arguments) {
  if (const auto *method = callee.getItems(Aggregate::Kind::Method)) {
    arguments.positional.insert(arguments.positional.begin(), method->back());
    return call(method->front(), std::move(arguments));
  }
  if (const auto *function = callee.getHost<ParsedFunction>())
    return inlineFunction(*function, std::move(arguments));
  if (callee.getHost<Namespace>())
    return instantiate(*this, callee, std::move(arguments));
  if (std::optional<Object> method = findRecordMethod(callee, "__call__"))
    return call(*method, std::move(arguments));
  const auto *builtin = callee.getIf<const Builtin *>();
  if (!builtin)
    reject("{0} cannot be called", callee.describe());
  Call call(*this, **builtin, std::move(arguments));
  return (*builtin)->run(call);
}

Object Evaluator::call(StringRef module, StringRef name, std::vector<Object> arguments) {
  return call(*findMember(module, name), {std::move(arguments)});
}

Object Evaluator::inlineFunction(const ParsedFunction &function, Arguments arguments) {
  if (frames.size() >= kMaxCallDepth)
    reject("calls are nested more than {0} deep; a recursive function must stop on a "
           "compile-time condition",
           kMaxCallDepth);
  std::vector<std::optional<Object>> bound =
      bindArguments(function.describe(), getFormals(function), std::move(arguments));
  std::vector<Object> values;
  for (auto [parameter, value] : llvm::zip_equal(function.parameters(), bound))
    values.push_back(value ? std::move(*value) : toObject(*parameter.defaultValue));
  Object result = runFunction(function, std::move(values));
  moveTo(frame().position);
  return result;
}

Object Evaluator::runFunction(const ParsedFunction &function, std::vector<Object> arguments) {
  const FunctionSyntax &syntax = function.syntax();
  countBytes(syntax.tree.names.size() * sizeof(Variable));
  pushFrame({function.source(), syntax.tree, function.globals()}, &function);
  for (auto [parameter, argument] : llvm::zip_equal(syntax.parameters, arguments))
    variable(parameter.name->slot) = {std::move(argument), parameter.name->position};
  execute(*syntax.body);
  bool initialises = function.name() == "__init__" && !syntax.parameters.empty();
  if (initialises && !frame().path.earlyReturns.empty())
    reject("__init__ cannot return under a run-time condition");
  // Objects are values here, so `__init__` hands back the one that it has filled.
  Object result =
      initialises ? variable(syntax.parameters[0].name->slot).value : closeReturns(frame().path);
  frames.pop_back();
  return result;
}

Message Evaluator::explain(const Rejection &rejection) const {
  std::string message = rejection.what();
  auto frame = frames.rbegin();
  if (frame->scope.source.isLibrary()) {
    while (std::next(frame)->scope.source.isLibrary())
      ++frame;
    message = "in " + frame++->function->describe() + ": " + message;
  }
  Message error = frame->scope.source.describe(frame->position, message);
  for (size_t shown = 1; std::next(frame) != frames.rend(); ++shown) {
    std::string note = "'" + frame->function->name() + "' is called from here";
    ++frame;
    if (shown < kMaxCallersShown || std::next(frame) == frames.rend())
      error.notes.push_back(frame->scope.source.describe(frame->position, note));
  }
  return error;
}

} // namespace ridge::frontend
