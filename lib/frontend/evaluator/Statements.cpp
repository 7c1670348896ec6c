#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::frontend {

void Evaluator::execute(const Node &node) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  countStep(node);
  using enum Node::Kind;
  bool isWatchedFirst = llvm::is_contained({If, For, While, Return}, node.kind);
  if (isWatchedFirst)
    visitWatchpoints(node);
  executeByKind(node);
  if (!isWatchedFirst && node.kind != Block)
    visitWatchpoints(node);
}

void Evaluator::executeByKind(const Node &node) {
  switch (node.kind) {
  case Node::Kind::Block:
    for (const Node *statement : node.children)
      if (!frame().path.result)
        execute(*statement);
    return;
  case Node::Kind::Assign:
  case Node::Kind::AnnotatedAssign:
    executeAssignment(node);
    return;
  case Node::Kind::If:
    return executeIf(node);
  case Node::Kind::For:
    return executeFor(node);
  case Node::Kind::While:
    return executeWhile(node);
  case Node::Kind::Return:
    return executeReturn(node);
  case Node::Kind::Assert:
    return executeAssert(node);
  default:
    return executeExpression(node);
  }
}

Object Evaluator::decay(const Object &value) {
  if (isCompileTime())
    return value;
  if (value.isNumber())
    return tiles().materialise(value);
  Object decayed = value;
  if (value.getItems())
    for (Object &item : decayed.getIf<Aggregate>()->items)
      item = decay(item);
  return decayed;
}

Object Evaluator::executeAssignment(const Node &node) {
  ArrayRef<const Node *> targets = ArrayRef(node.children).drop_front();
  bool isConstexpr = false;
  if (node.kind == Node::Kind::AnnotatedAssign) {
    const Node &annotation = *targets.consume_back();
    isConstexpr = getAnnotationText(annotation).ends_with("constexpr") ||
                  (annotation.kind == Node::Kind::Name &&
                   evaluateConstant(annotation, frame().scope).str() == "tl.constexpr");
  }
  Object value = evaluate(node[0]);
  moveTo(node.position);
  if (!isConstexpr)
    value = decay(value);
  for (const Node *target : targets)
    assign(*target, value);
  return value;
}

/// `self.name = value` in the `__init__` of an `@aggregate` class. False for any other target.
bool Evaluator::assignField(const Node &target, Object &value) {
  if (target.kind != Node::Kind::Attribute || target[0].kind != Node::Kind::Name)
    return false;
  Object &self = variable(target[0].slot).value;
  if (!self.getItems(Aggregate::Kind::Record))
    return false;
  if (frame().function->name() != "__init__" || frame().enclosingLoops > 0 ||
      target[0].slot != frame().function->syntax().parameters[0].name->slot)
    reject("{0} never changes after its __init__; make a new one with triton.aggregate_replace",
           self.describe());
  getField(self, target.text) = std::move(value);
  return true;
}

void Evaluator::assign(const Node &target, Object value) {
  frame().position = target.position;
  if (target.kind == Node::Kind::Tuple)
    return unpack(target, value);
  if (assignField(target, value))
    return;
  if (target.kind != Node::Kind::Name)
    reject("a kernel can assign only to names; tensors and tuples never change, so make a new one "
           "with tl.where, or write memory with tl.store");

  // The printer takes the names of values from their locations.
  const auto *tensor = value.getIf<Tensor>();
  Operation *op = tensor && !isInLibrary() ? tensor->ir.getDefiningOp() : nullptr;
  if (op && op->getNumResults() == 1 && !isa<NameLoc>(op->getLoc()))
    op->setLoc(NameLoc::get(builder->getStringAttr(target.text), op->getLoc()));
  countBytes(value.countHeapBytes());
  variable(target.slot) = {std::move(value), target.position};
}

void Evaluator::unpack(const Node &targets, const Object &value) {
  ArrayRef<const Node *> names = targets.children;
  bool hasStar =
      llvm::any_of(names, [](const Node *name) { return name->kind == Node::Kind::Starred; });
  const auto *items = value.getItems();
  if (!items || (hasStar ? items->size() + 1 < names.size() : items->size() != names.size()))
    reject("cannot unpack {0} into {1} names", value.describe(), names.size());
  ArrayRef<Object> rest = *items;
  while (!names.empty()) {
    const Node &name = *names.consume_front();
    if (name.kind != Node::Kind::Starred || !std::exchange(hasStar, false)) {
      assign(name, rest.consume_front());
      continue;
    }
    assign(name[0], Object::ofTuple(rest.drop_back(names.size())));
    rest = rest.take_back(names.size());
  }
}

void Evaluator::executeExpression(const Node &node) {
  Object value =
      node.kind == Node::Kind::Call ? evaluateCall(node, /*isResultUsed=*/false) : evaluate(node);
  // As in Triton, `tl.multiple_of(x, 16)` on a line of its own is a promise about `x`.
  const auto *tensor = value.getIf<Tensor>();
  auto promise = tensor ? tensor->ir.getDefiningOp<AssumeOp>() : nullptr;
  if (!promise || node.kind != Node::Kind::Call || node.children.size() < 2 ||
      node[1].kind != Node::Kind::Name)
    return;
  if (auto *subject = variable(node[1].slot).value.getIf<Tensor>())
    if (subject->ir == promise.getSource())
      subject->ir = promise;
}

void Evaluator::executeAssert(const Node &node) {
  Arguments arguments;
  for (const Node *child : node.children)
    if (child)
      arguments.positional.push_back(evaluate(*child));
  moveTo(node.position);
  call(*findMember(kLanguage, isCompileTime() ? "static_assert" : "device_assert"),
       std::move(arguments));
}

void Evaluator::executeReturn(const Node &node) {
  if (frame().enclosingLoops > 0)
    reject("'return' is not supported inside a loop; use a while loop whose condition includes "
           "the reason to stop, and return after it");
  Object value = node.children[0] ? evaluate(node[0]) : Object();
  moveTo(node.position);
  // What the kernel itself returns goes nowhere.
  frame().path.result = frames.size() == 1 ? Object() : value;
}

} // namespace ridge::frontend
