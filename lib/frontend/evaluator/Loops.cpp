// `for` and `while`. A loop's body is traced with a block argument for every tensor that it might
// assign to; those that turn out not to change are then dropped.

#include "dialect/ridge/LoopHints.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/ConstantOperators.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::frontend {

using Reason = Unbound::Reason;

struct Evaluator::Loop {
  const Node &node;
  Block *parent;
  /// The variables before the loop, and those of them that the loop may assign to.
  std::vector<Variable> before;
  SmallVector<unsigned> slots;
  /// The condition's block, if there is one, and then the body's.
  SmallVector<Block *, 2> blocks;
  /// For each slot, its value at the top of the body.
  std::vector<Object> atTop;
  /// For each tensor in the slots, its value before the loop and at the end of the body.
  SmallVector<Value> initial, next;
  /// Those of the tensors that do not change. `initial`, `next` and the blocks lose them.
  llvm::BitVector isInvariant;
};

Block *Evaluator::enterLoopBlock(Loop &loop) {
  tiles().setInsertionPointToEnd(loop.parent);
  Block *block = loop.blocks.emplace_back(tiles().openBlock());
  frame().path.variables = loop.before;
  loop.atTop.clear();
  loop.initial.clear();
  for (unsigned slot : loop.slots) {
    SmallVector<Tensor *> tensors;
    variable(slot).value.collectTensors(tensors);
    for (Tensor *tensor : tensors) {
      loop.initial.push_back(tensor->ir);
      StringAttr name = tiles().getStringAttr(frame().scope.tree.names[slot]);
      tensor->ir = block->addArgument(tensor->ir.getType(), NameLoc::get(name, tiles().getLoc()));
    }
    loop.atTop.push_back(variable(slot).value);
  }
  return block;
}

static bool holdsNumber(const Object &value) {
  return value.isNumber() || (value.getItems() && llvm::any_of(*value.getItems(), holdsNumber));
}

/// Returns false if the body changes a compile-time number, such as an argument that was
/// specialised to 1. That becomes a tensor, and the body must be traced again.
bool Evaluator::findNextValues(Loop &loop) {
  bool isStable = true;
  for (auto [slot, atTop] : llvm::zip_equal(loop.slots, loop.atTop))
    if (holdsNumber(atTop) && variable(slot).value != atTop) {
      tiles().setInsertionPointToEnd(loop.parent);
      loop.before[slot].value = decay(loop.before[slot].value);
      isStable = false;
    }
  if (!isStable)
    return false;

  for (auto [slot, atTop] : llvm::zip_equal(loop.slots, loop.atTop)) {
    auto [value, position] = variable(slot);
    StringRef name = frame().scope.tree.names[slot];
    bool isLost = value.is<Unbound>();
    Object next = isLost || value == atTop ? atTop : decay(value);
    frame().position = position;
    if (!next.hasSameTypeAs(atTop))
      reject("'{0}' is {1} before the loop (line {2}), but this makes it {3}; a variable keeps its "
             "type and shape in a loop, so start it with tl.zeros or tl.full, or convert it with "
             ".to()",
             name, atTop.describe(), loop.before[slot].assignedAt.line, next.describe());
    SmallVector<Tensor *> tensors;
    next.collectTensors(tensors);
    for (Tensor *tensor : tensors) {
      if (isLost && !tensor->ir.use_empty())
        reject("the loop on line {0} reads '{1}', which this leaves without a value for the next "
               "iteration; use another name",
               loop.node.position.line, name);
      loop.next.push_back(tensor->ir);
    }
  }
  return true;
}

/// Replaces the block arguments that the body hands on unchanged by their initial values.
static void dropInvariants(ArrayRef<Block *> blocks, SmallVector<Value> &initial,
                           SmallVector<Value> &next, llvm::BitVector &isInvariant) {
  for (auto [index, value] : llvm::enumerate(next))
    isInvariant.push_back(value == blocks.back()->getArgument(index));
  for (size_t index : llvm::reverse(llvm::seq(next.size()))) {
    if (!isInvariant[index])
      continue;
    llvm::replace(next, Value(blocks.back()->getArgument(index)), initial[index]);
    for (Block *block : blocks) {
      block->getArgument(index).replaceAllUsesWith(initial[index]);
      block->eraseArgument(index);
    }
    initial.erase(initial.begin() + index);
    next.erase(next.begin() + index);
  }
}

/// Leaves the body finished by a yield, and the insertion point where the loop op belongs.
Evaluator::Loop Evaluator::traceLoop(const Node &node, function_ref<void(Loop &)> runBody) {
  llvm::SaveAndRestore nesting(frame().enclosingLoops, frame().enclosingLoops + 1);
  Loop loop{node, tiles().getBlock(), copyVariables()};
  llvm::BitVector isSeen(loop.before.size());
  if (node.kind == Node::Kind::For)
    isSeen.set(node[1].slot);
  forEachAssignedName(node, [&](const Node &name) {
    if (!isSeen[name.slot] && !loop.before[name.slot].value.is<Unbound>())
      loop.slots.push_back(name.slot);
    isSeen.set(name.slot);
  });

  do {
    for (Block *block : std::exchange(loop.blocks, {}))
      block->erase();
    runBody(loop);
    moveTo(node.position);
  } while (!findNextValues(loop));
  dropInvariants(loop.blocks, loop.initial, loop.next, loop.isInvariant);
  scf::YieldOp::create(tiles(), loop.next);
  tiles().setInsertionPointToEnd(loop.parent);
  return loop;
}

void Evaluator::leaveLoop(Loop &loop, ValueRange results) {
  std::vector<Variable> atEnd = std::exchange(frame().path.variables, std::move(loop.before));
  SmallVector<Tensor *> tensors;
  for (unsigned slot : loop.slots)
    variable(slot).value.collectTensors(tensors);
  auto result = results.begin();
  for (auto [index, tensor] : llvm::enumerate(tensors))
    if (!loop.isInvariant[index])
      tensor->ir = *result++;

  unsigned line = loop.node.position.line;
  for (auto [after, last] : llvm::zip_equal(frame().path.variables, atEnd))
    if (last.value.is<Unbound>())
      after = last;
    else if (after.value.is<Unbound>())
      after = {Unbound{Reason::AssignedInLoop, line}, last.assignedAt};
}

//===----------------------------------------------------------------------===//
// for
//===----------------------------------------------------------------------===//

/// Recognises the steps of the usual persistent loops, which need no test of their sign.
static bool isPositive(Value step, unsigned depth = 4) {
  Operation *op = step.getDefiningOp();
  if (APInt value; matchPattern(step, m_ConstantInt(&value)))
    return value.isStrictlyPositive();
  if (depth > 0 && isa_and_present<arith::MulIOp, arith::ExtSIOp>(op))
    return llvm::all_of(op->getOperands(), [&](Value part) { return isPositive(part, depth - 1); });
  return isa_and_present<NumProgramsOp>(op);
}

/// Whether its type or its constant value shows that a bound is not negative.
static bool isNatural(const Tensor &bound) {
  APInt value;
  return !bound.type.isSigned() ||
         (matchPattern(bound.ir, m_ConstantInt(&value)) && value.isNonNegative());
}

namespace {
/// `range(start, stop, step)` as an `scf.for`, which can only count up. A range that counts down
/// runs from `stop` to `start` instead, and the Python variable is mirrored from the induction
/// variable.
class UpwardRange {
public:
  UpwardRange(TileBuilder &tiles, ArrayRef<Object> range) : tiles(tiles) {
    SmallVector<Tensor, 3> bounds;
    for (const Object &bound : range) {
      bounds.push_back(tiles.materialise(bound));
      if (!bounds.back().type.isInteger() || bounds.back().rank() > 0)
        reject("the bounds and step of a loop must be integer scalars, not {0}", bound.describe());
    }
    counterType = promote(promote(bounds[0].type, bounds[1].type), bounds[2].type);
    DType type = counterType.bits() < 32 || counterType == ElementType::I32 ? ElementType::I32
                                                                            : ElementType::I64;
    Tensor start = tiles.cast(bounds[0], type), stop = tiles.cast(bounds[1], type);
    Tensor stride = tiles.cast(bounds[2], type);
    lower = start.ir, upper = stop.ir, step = stride.ir;
    // A signed bound keeps its meaning, as in `range(n, -1, -1)`.
    isUnsigned = counterType == ElementType::U64 && isNatural(bounds[0]) && isNatural(bounds[1]);
    if (isPositive(step))
      return;

    mirror = buildBinary(tiles, Operator::Add, start, stop);
    if (APInt value; matchPattern(step, m_ConstantInt(&value)) && value.isNegative()) {
      std::swap(lower, upper);
      step = tiles.constant(-Integer(value.getSExtValue()), type).ir;
      return;
    }
    // A step of zero gives an empty loop.
    goesDown = buildBinary(tiles, Operator::Less, stride, 0);
    lower = buildSelect(tiles, buildBinary(tiles, Operator::Greater, stride, 0), start, stop).ir;
    upper = buildSelect(tiles, goesDown, start, stop).ir;
    Tensor size = buildSelect(tiles, goesDown, buildUnary(tiles, Operator::Negate, stride), stride);
    step = buildSelect(tiles, buildBinary(tiles, Operator::Greater, size, 0), size, kAnyStep).ir;
  }

  /// The value of the Python variable.
  Tensor getCounter(Value induction) {
    Tensor counter{induction, *DType::ofInteger(induction.getType().getIntOrFloatBitWidth(), true)};
    if (!mirror.isNone()) {
      Tensor mirrored = buildBinary(tiles, Operator::Subtract, mirror, counter);
      counter = goesDown.isNone() ? mirrored : buildSelect(tiles, goesDown, mirrored, counter);
    }
    return tiles.cast(counter, counterType);
  }

  Value lower, upper, step;
  bool isUnsigned = false;

private:
  /// Replaces a step of zero, which `scf.for` forbids. A large power of two keeps all that the axis
  /// analysis knows about the real step's divisibility.
  static constexpr int kAnyStep = 1 << 30;

  TileBuilder &tiles;
  DType counterType = ElementType::I32;
  Object mirror, goesDown;
};
} // namespace

void Evaluator::buildFor(const Node &node, const std::vector<Object> &range) {
  const Node &target = node[1];
  if (target.kind != Node::Kind::Name)
    reject("the counter of a loop over a range must be a single name");
  UpwardRange counting(tiles(), ArrayRef(range).take_front(3));
  BlockArgument induction;
  Loop loop = traceLoop(node, [&](Loop &loop) {
    Location loc = NameLoc::get(tiles().getStringAttr(target.text), tiles().getLoc());
    induction = enterLoopBlock(loop)->addArgument(counting.lower.getType(), loc);
    assign(target, counting.getCounter(induction));
    execute(node[2]);
  });

  // The induction variable was traced as the last block argument, so that loop-carried values are
  // numbered from 0. `scf.for` wants it first.
  Block *body = loop.blocks.back();
  induction.replaceAllUsesWith(body->insertArgument(0u, induction.getType(), induction.getLoc()));
  body->eraseArgument(induction.getArgNumber());
  auto op =
      scf::ForOp::create(tiles(), counting.lower, counting.upper, counting.step, loop.initial);
  op.setUnsignedCmp(counting.isUnsigned);
  tiles().closeBlock(body, op.getRegion());
  if (std::optional<Integer> stages = range[3].getInteger())
    op.getContext()->getLoadedDialect<RidgeDialect>()->getNumStagesAttrHelper().setAttr(
        op, tiles().getI32IntegerAttr(*stages));
  for (auto [hint, isOn] :
       llvm::zip_equal(kLoopHints, ArrayRef(range).take_back(kLoopHints.size())))
    if (isOn.getInteger() == 1)
      hint.attachTo(op);
  leaveLoop(loop, op.getResults());
  variable(target.slot) = {Unbound{Reason::LoopCounter, node.position.line}, target.position};
}

void Evaluator::executeFor(const Node &node) {
  Object sequence = evaluate(node[0]);
  moveTo(node[0].position);
  if (const auto *range = sequence.getItems(Aggregate::Kind::Range); range && !isCompileTime())
    return buildFor(node, *range);
  for (Object &item : enumerate(sequence)) {
    if (frame().path.result)
      return;
    assign(node[1], std::move(item));
    execute(node[2]);
  }
}

//===----------------------------------------------------------------------===//
// while
//===----------------------------------------------------------------------===//

void Evaluator::executeWhile(const Node &node) {
  if (isCompileTime()) {
    while (!frame().path.result && requireTruth(evaluate(node[0]), "the condition"))
      execute(node[1]);
    return;
  }

  moveTo(node.position);
  std::variant<bool, Value> test;
  Loop loop = traceLoop(node, [&](Loop &loop) {
    enterLoopBlock(loop);
    test = evaluateTest(node[0]);
    const bool *holds = std::get_if<bool>(&test);
    Value condition = holds ? tiles().materialise(*holds).ir : std::get<Value>(test);
    scf::ConditionOp::create(tiles(), condition, ValueRange());
    enterLoopBlock(loop);
    if (!holds || *holds)
      execute(node[1]);
  });
  if (test == decltype(test)(true)) {
    frame().position = node.position;
    reject("this loop never ends: its condition is always true, and a kernel has no 'break'");
  }

  Block *head = loop.blocks.front();
  cast<scf::ConditionOp>(head->back()).getArgsMutable().assign(head->getArguments());
  auto op = scf::WhileOp::create(tiles(), ValueRange(loop.initial).getTypes(), loop.initial);
  tiles().closeBlock(head, op.getBefore());
  tiles().closeBlock(loop.blocks.back(), op.getAfter());
  leaveLoop(loop, op.getResults());
}

} // namespace ridge::frontend
