// Runs a kernel's syntax tree once. What is known at compile time is computed on the spot, as
// Python would; what involves a tensor leaves IR behind. Calls are inlined by running the callee.

#pragma once

#include "lib/frontend/Limits.h"
#include "lib/frontend/ParsedFunction.h"
#include "lib/frontend/Platform.h"
#include "lib/frontend/Watchpoint.h"
#include "lib/frontend/evaluator/Arguments.h"
#include "lib/frontend/evaluator/TileBuilder.h"

#include <map>

namespace ridge::frontend {

/// Where a piece of syntax comes from, and what its names can refer to.
struct Scope {
  const Source &source;
  const Tree &tree;
  const Namespace &globals;
};

/// How much an evaluation may still do.
struct Allowance {
  int64_t steps = kMaxEvaluationSteps;
  int64_t bytes = kMaxEvaluationBytes;
};

/// The value of an expression outside any kernel, or an `UnusableObject` if it has none that is
/// known without running Python. It may spend half of `shared`, so that a file's expressions are
/// bounded together, and yet a costly one leaves enough for the others.
Constant evaluateConstant(const Node &expression, const Scope &scope, Allowance *shared = nullptr);
/// Likewise for its truth.
std::optional<bool> evaluateCondition(const Node &expression, const Scope &scope,
                                      Allowance *shared = nullptr);

class Evaluator {
public:
  /// Without a builder, only compile-time code can run.
  explicit Evaluator(TileBuilder *builder, Platform *platform = nullptr,
                     llvm::ArrayRef<Watchpoint> watchpoints = {})
      : builder(builder), ownPlatform(platform), watchpoints(watchpoints) {}

  /// Emits the kernel's body at the builder's insertion point. Throws `CompilationError`.
  void runKernel(const ParsedFunction &kernel, std::vector<Object> arguments);
  /// Throws `Rejection`.
  Object runExpression(const Node &expression, const Scope &scope, Allowance *shared);

  // What builtins may use.
  Object call(const Object &callee, Arguments arguments);
  /// Calls a function of `module` in the library.
  Object call(llvm::StringRef module, llvm::StringRef name, std::vector<Object> arguments);
  /// Runs `action`. If that is rejected, takes back the IR that it made and gives the reason.
  std::optional<std::string> attempt(llvm::function_ref<void()> action);
  Object applyBinary(Operator op, const Object &left, const Object &right);
  /// The items of a tuple or of a constant range.
  std::vector<Object> enumerate(const Object &sequence);
  TileBuilder &tiles();
  Platform &platform();
  /// The number of warps, for a kernel that `mayAskNumWarps` if the target is no GPU.
  int askNumWarps();
  bool isInLibrary() const { return frames.back().scope.source.isLibrary(); }
  /// Whether every program reaches the insertion point.
  bool isUnconditional() const { return !builder || builder->getBlock() == entryBlock; }

private:
  struct Variable {
    Object value = Unbound{};
    Position assignedAt;
  };

  /// A run-time `if` of which one arm has returned. The rest of the function goes into the other
  /// arm, so the op is built only once the function, or an enclosing arm, has ended.
  struct EarlyReturn {
    mlir::Value condition;
    mlir::Block *parent, *whenTrue, *whenFalse;
    bool returnsWhenTrue;
    Object result;
    Position position;
  };

  /// All that a branch of a run-time `if` has its own copy of.
  struct Path {
    /// By `Node::slot`.
    std::vector<Variable> variables;
    /// Outermost first.
    std::vector<EarlyReturn> earlyReturns;
    /// Set once the path has returned.
    std::optional<Object> result;
  };

  struct Frame {
    Scope scope;
    /// Null for an expression outside any function.
    const ParsedFunction *function = nullptr;
    Path path;
    std::map<unsigned, Object> globals;
    /// The middles of chained comparisons.
    std::map<unsigned, Object> saved;
    /// What is being evaluated. Frames outlive a rejection, so that it can be placed.
    Position position;
    mlir::StringAttr file;
    mlir::LocationAttr callSite;
    unsigned enclosingLoops = 0;
  };

  struct Arm;
  struct Loop;

  // Evaluator.cpp
  Frame &frame() { return frames.back(); }
  Variable &variable(unsigned slot) { return frame().path.variables[slot]; }
  /// Whether this is plain Python, in which numbers stay numbers and loops are unrolled.
  bool isCompileTime() { return !frame().function || frame().function->isConstexprFunction(); }
  void pushFrame(const Scope &scope, const ParsedFunction *function);
  void moveTo(Position position);
  void countStep(const Node &node);
  void countBytes(size_t bytes);
  /// The variables as they are now, for a branch or a loop to go back to.
  std::vector<Variable> copyVariables();
  Object inlineFunction(const ParsedFunction &function, Arguments arguments);
  Object runFunction(const ParsedFunction &function, std::vector<Object> arguments);
  Message explain(const Rejection &rejection) const;

  // Expressions.cpp
  Object evaluate(const Node &node);
  Object evaluateByKind(const Node &node);
  Object evaluateName(const Node &node);
  [[noreturn]] void rejectName(const Node &node);
  void evaluateItem(const Node &node, std::vector<Object> &items);
  Object evaluateCollection(const Node &node);
  Object evaluateFormattedString(const Node &node);
  Object evaluateComprehension(const Node &node);
  Object evaluateCall(const Node &node, bool isResultUsed = true);
  Object evaluateOperation(const Node &node);
  Object evaluateLogical(const Node &node);

  // Statements.cpp
  void execute(const Node &node);
  void executeByKind(const Node &node);
  Object executeAssignment(const Node &node);
  void executeExpression(const Node &node);
  void executeAssert(const Node &node);
  void executeReturn(const Node &node);
  void assign(const Node &target, Object value);
  bool assignField(const Node &target, Object &value);
  void unpack(const Node &targets, const Object &value);
  /// Turns numbers, those in tuples too, into run-time scalars, as `=` does.
  Object decay(const Object &value);

  // Branches.cpp
  /// A compile-time answer or an i1.
  std::variant<bool, mlir::Value> evaluateTest(const Node &node);
  Object evaluateConditional(const Node &node);
  void executeIf(const Node &node);
  Arm runArm(const Node &body, mlir::Block *parent);
  void mergeArms(const Node &node, mlir::Value condition, mlir::Block *parent, Arm &yes, Arm &no);
  Object closeEarlyReturns(Path &path, Object outcome,
                           llvm::function_ref<Object(Object)> getEarlyOutcome);
  Object closeReturns(Path &path);

  // Loops.cpp
  void executeFor(const Node &node);
  void buildFor(const Node &node, const std::vector<Object> &range);
  void executeWhile(const Node &node);
  Loop traceLoop(const Node &node, llvm::function_ref<void(Loop &)> runBody);
  mlir::Block *enterLoopBlock(Loop &loop);
  bool findNextValues(Loop &loop);
  void leaveLoop(Loop &loop, mlir::ValueRange results);

  // Watchpoints.cpp
  void visitWatchpoints(const Node &statement);

  TileBuilder *builder;
  Platform *ownPlatform;
  llvm::ArrayRef<Watchpoint> watchpoints;
  unsigned numWatchCalls = 0;
  mlir::Block *entryBlock = nullptr;
  std::deque<Frame> frames;
  Allowance left;
  unsigned depth = 0;
};

} // namespace ridge::frontend
