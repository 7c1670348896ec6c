// `if`, conditional expressions and early returns, all as `scf.if`.

#include "lib/frontend/evaluator/Evaluator.h"

using namespace mlir;

namespace ridge::frontend {

using Reason = Unbound::Reason;

static const Object kIrrelevant = Unbound{Reason::Irrelevant};

namespace {
/// The two finished arms of an `scf.if` that has yet to be built at the end of `parent`.
class Join {
public:
  Join(TileBuilder &tiles, Value condition, Block *parent, Block *whenTrue, Block *whenFalse)
      : tiles(tiles), condition(condition), parent(parent), blocks{whenTrue, whenFalse} {}

  /// Gives the results of the two arms one type, by turning constants into tensors inside the arms
  /// if need be.
  bool reconcile(Object &yes, Object &no) {
    if (yes == no)
      return true;
    if (yes == kIrrelevant || no == kIrrelevant) {
      bool needsYes = yes == kIrrelevant;
      (needsYes ? yes : no) = makeStandIn(needsYes ? no : yes, blocks[needsYes], blocks[!needsYes]);
      return true;
    }
    if (auto *a = yes.getIf<Aggregate>(), *b = no.getIf<Aggregate>(); a && b)
      return a->kind == b->kind && a->fields == b->fields &&
             std::ranges::equal(a->items, b->items,
                                [&](Object &x, Object &y) { return reconcile(x, y); });
    for (auto [block, outcome] : llvm::zip(blocks, std::array{&yes, &no}))
      if (outcome->isNumber()) {
        tiles.setInsertionPointToEnd(block);
        *outcome = tiles.materialise(*outcome);
      }
    return yes.hasSameTypeAs(no);
  }

  /// Builds the op from reconciled outcomes, and returns the outcome after it.
  Object finish(Object yes, Object no) {
    SmallVector<Tensor *> fromYes, fromNo, results;
    yes.collectTensors(fromYes);
    no.collectTensors(fromNo);
    std::array<SmallVector<Value>, 2> yielded;
    for (auto [a, b] : llvm::zip_equal(fromYes, fromNo))
      if (a->ir != b->ir) {
        results.push_back(a);
        yielded[0].push_back(a->ir);
        yielded[1].push_back(b->ir);
      }

    tiles.setInsertionPointToEnd(parent);
    auto op = scf::IfOp::create(tiles, ValueRange(yielded[0]).getTypes(), condition,
                                /*addThenBlock=*/false, /*addElseBlock=*/false);
    for (auto [block, values, region] : llvm::zip(blocks, yielded, op->getRegions())) {
      tiles.setInsertionPointToEnd(block);
      scf::YieldOp::create(tiles, values);
      tiles.closeBlock(block, region);
    }
    if (results.empty() && llvm::hasSingleElement(*op.elseBlock()))
      op.elseBlock()->erase();
    tiles.setInsertionPointToEnd(parent);
    for (auto [tensor, result] : llvm::zip_equal(results, op.getResults()))
      tensor->ir = result;
    return yes;
  }

private:
  /// An object like `model`, which comes from the arm `origin`, that the arm `block` can yield.
  Object makeStandIn(Object model, Block *origin, Block *block) {
    SmallVector<Tensor *> tensors;
    model.collectTensors(tensors);
    tiles.setInsertionPointToEnd(block);
    for (Tensor *tensor : tensors)
      if (tensor->ir.getParentBlock() == origin)
        *tensor = tiles.constant(0, tensor->type, tensor->shape());
    return model;
  }

  TileBuilder &tiles;
  Value condition;
  Block *parent;
  std::array<Block *, 2> blocks;
};
} // namespace

/// Joins what two paths through a function return.
static Object joinResults(Join join, Object yes, Object no) {
  if (!join.reconcile(yes, no))
    reject("a function must return the same type on every path, but around this 'if' it returns "
           "both {0} and {1}",
           yes.describe(), no.describe());
  return join.finish(std::move(yes), std::move(no));
}

/// Why a variable has no value after an `if`, given that one of the arms leaves it without.
static Unbound mergeUnbound(const Object &yes, const Object &no, unsigned line) {
  for (const auto *unbound : {yes.getIf<Unbound>(), no.getIf<Unbound>()})
    if (unbound && unbound->line > line)
      return *unbound;
  return {Reason::AssignedInOneBranch, line};
}

std::variant<bool, Value> Evaluator::evaluateTest(const Node &node) {
  Object value = evaluate(node);
  const auto *tensor = value.getIf<Tensor>();
  if (!tensor)
    return requireTruth(value, "a condition");
  moveTo(node.position);
  if (ShapedType::getNumElements(tensor->shape()) > 1)
    reject("a condition must be a scalar, not {0}; choose for each element with tl.where, or "
           "reduce first",
           value.describe());
  return tiles().cast(tiles().reshape(*tensor, {}), ElementType::I1).ir;
}

Object Evaluator::evaluateConditional(const Node &node) {
  std::variant<bool, Value> test = evaluateTest(node[0]);
  if (const bool *holds = std::get_if<bool>(&test))
    return evaluate(node[*holds ? 1 : 2]);

  Block *parent = tiles().getBlock();
  auto evaluateSide = [&](const Node &side) {
    Object value = decay(evaluate(side));
    forEachAssignedName(side, [&](const Node &name) {
      variable(name.slot).value = Unbound{Reason::AssignedInOneBranch, node.position.line};
    });
    return value;
  };
  Block *whenTrue = tiles().openBlock();
  Object yes = evaluateSide(node[1]);
  tiles().setInsertionPointToEnd(parent);
  Block *whenFalse = tiles().openBlock();
  Object no = evaluateSide(node[2]);
  moveTo(node.position);
  Join join(tiles(), std::get<Value>(test), parent, whenTrue, whenFalse);
  if (!join.reconcile(yes, no))
    reject("with a run-time condition, both sides must have one type, not {0} and {1}; convert "
           "one with .to(), or use tl.where",
           yes.describe(), no.describe());
  return join.finish(std::move(yes), std::move(no));
}

/// Builds the `scf.if` of each early return. `outcome` is that of the path that goes on, and
/// `getEarlyOutcome` makes one of the same form from what an early return gives.
Object Evaluator::closeEarlyReturns(Path &path, Object outcome,
                                    function_ref<Object(Object)> getEarlyOutcome) {
  for (EarlyReturn &exit : llvm::reverse(path.earlyReturns)) {
    moveTo(exit.position);
    Object early = getEarlyOutcome(std::move(exit.result));
    if (!exit.returnsWhenTrue)
      std::swap(early, outcome);
    outcome = joinResults({tiles(), exit.condition, exit.parent, exit.whenTrue, exit.whenFalse},
                          std::move(early), std::move(outcome));
  }
  path.earlyReturns.clear();
  return outcome;
}

Object Evaluator::closeReturns(Path &path) {
  // As in Triton, a path that runs off the end gives an unspecified value if others return one.
  Object atEnd = path.earlyReturns.empty() ? Object() : kIrrelevant;
  return closeEarlyReturns(path, path.result.value_or(atEnd), std::identity());
}

struct Evaluator::Arm {
  Block *block;
  /// Where the path goes on; inside `block` if it has early returns.
  Block *end;
  Path path;
};

Evaluator::Arm Evaluator::runArm(const Node &body, Block *parent) {
  Path outside = std::exchange(frame().path, {copyVariables()});
  tiles().setInsertionPointToEnd(parent);
  Block *block = tiles().openBlock();
  execute(body);
  return {block, tiles().getBlock(), std::exchange(frame().path, std::move(outside))};
}

void Evaluator::executeIf(const Node &node) {
  std::variant<bool, Value> test = evaluateTest(node[0]);
  if (const bool *holds = std::get_if<bool>(&test))
    return execute(node[*holds ? 1 : 2]);

  Value condition = std::get<Value>(test);
  Block *parent = tiles().getBlock();
  Arm yes = runArm(node[1], parent), no = runArm(node[2], parent);
  if (!yes.path.result && !no.path.result)
    return mergeArms(node, condition, parent, yes, no);

  bool returnsWhenTrue = yes.path.result.has_value();
  Arm &rest = returnsWhenTrue ? no : yes;
  Path &path = frame().path;
  path.earlyReturns.push_back({condition, parent, yes.block, no.block, returnsWhenTrue,
                               closeReturns((returnsWhenTrue ? yes : no).path), node.position});
  llvm::append_range(path.earlyReturns, rest.path.earlyReturns);
  path.variables = std::move(rest.path.variables);
  path.result = std::move(rest.path.result);
  tiles().setInsertionPointToEnd(rest.end);
}

/// Neither arm always returns, so their variables are merged through the results of the `scf.if`.
/// An arm may still have returned under a nested condition. It then also yields a flag and the
/// returned value, and a new early return after the `scf.if` tests that flag.
void Evaluator::mergeArms(const Node &node, Value condition, Block *parent, Arm &yes, Arm &no) {
  enum { HasReturned, Result, FirstVariable };
  SmallVector<unsigned> changed;
  for (auto [slot, before] : llvm::enumerate(frame().path.variables))
    if (yes.path.variables[slot].value != before.value ||
        no.path.variables[slot].value != before.value)
      changed.push_back(slot);

  auto close = [&](Arm &arm) {
    Aggregate outcome{Aggregate::Kind::Tuple, {false, kIrrelevant}};
    for (unsigned slot : changed)
      outcome.items.push_back(arm.path.variables[slot].value);
    return *closeEarlyReturns(arm.path, outcome, [&](Object result) {
              Aggregate early{Aggregate::Kind::Tuple, {true, std::move(result)}};
              early.items.resize(outcome.items.size(), kIrrelevant);
              return Object(early);
            }).getIf<Aggregate>();
  };
  Aggregate first = close(yes), second = close(no);

  moveTo(node.position);
  Join join(tiles(), condition, parent, yes.block, no.block);
  for (auto [index, slot] : llvm::enumerate(changed)) {
    Object &a = first.items[FirstVariable + index], &b = second.items[FirstVariable + index];
    Position inYes = yes.path.variables[slot].assignedAt, inNo = no.path.variables[slot].assignedAt;
    variable(slot).assignedAt = inYes.line > inNo.line ? inYes : inNo;
    if (a.is<Unbound>() || b.is<Unbound>()) {
      a = b = mergeUnbound(a, b, node.position.line);
    } else if (!join.reconcile(a, b)) {
      frame().position = variable(slot).assignedAt;
      if (a.is<Tensor>() && b.is<Tensor>())
        reject("'{0}' is {1} if the run-time condition on line {2} holds, and {3} if not; give it "
               "one type and shape with .to(), tl.zeros or tl.full",
               frame().scope.tree.names[slot], a.describe(), node.position.line, b.describe());
      a = b = Unbound{Reason::DiffersBetweenBranches, node.position.line};
    }
  }
  std::vector<Object> merged = *joinResults(join, first, second).getItems();
  for (auto [index, slot] : llvm::enumerate(changed))
    variable(slot).value = std::move(merged[FirstVariable + index]);

  if (const auto *flag = merged[HasReturned].getIf<Tensor>()) {
    Block *whenTrue = tiles().openBlock();
    tiles().setInsertionPointToEnd(parent);
    frame().path.earlyReturns.push_back({flag->ir, parent, whenTrue, tiles().openBlock(),
                                         /*returnsWhenTrue=*/true, merged[Result], node.position});
  }
}

} // namespace ridge::frontend
