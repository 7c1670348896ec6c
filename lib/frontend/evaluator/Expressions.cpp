#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/Attributes.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/ConstantOperators.h"
#include "lib/frontend/evaluator/Evaluator.h"
#include "lib/frontend/evaluator/Formats.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ridge::frontend {

Object Evaluator::evaluate(const Node &node) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  countStep(node);
  Object value = evaluateByKind(node);
  countBytes(value.countHeapBytes());
  return value;
}

Object Evaluator::evaluateByKind(const Node &node) {
  switch (node.kind) {
  case Node::Kind::Literal:
    return toObject(node.literal);
  case Node::Kind::Name:
    return evaluateName(node);
  case Node::Kind::FormattedString:
    return evaluateFormattedString(node);
  case Node::Kind::Dictionary:
  case Node::Kind::Slice:
  case Node::Kind::Tuple:
    return evaluateCollection(node);
  case Node::Kind::Comprehension:
    return evaluateComprehension(node);
  case Node::Kind::Call:
    return evaluateCall(node);
  case Node::Kind::Attribute:
  case Node::Kind::Subscript:
  case Node::Kind::Unary:
  case Node::Kind::Binary:
    return evaluateOperation(node);
  case Node::Kind::Logical:
    return evaluateLogical(node);
  case Node::Kind::Conditional:
    return evaluateConditional(node);
  case Node::Kind::Assign:
    return executeAssignment(node);
  case Node::Kind::Saved: {
    Object value = evaluate(node[0]);
    return frame().saved[node.slot] = std::move(value);
  }
  case Node::Kind::Recalled:
    return frame().saved[node.slot];
  case Node::Kind::Unsupported:
    throw UnsupportedSyntax(node.text.str());
  default:
    reject("'*' unpacks only into a tuple or the arguments of a call");
  }
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

Object Evaluator::evaluateName(const Node &node) {
  const Object &local = variable(node.slot).value;
  if (!local.is<Unbound>())
    return requireUsable(local, node.text);
  if (auto known = frame().globals.find(node.slot); known != frame().globals.end())
    return known->second;

  std::optional<Object> value;
  if (!frame().function || frame().function->mayBeGlobal(node.slot)) {
    std::optional<Constant> global = frame().scope.globals.lookup(node.text);
    value = global ? toObject(*global) : findMember(kPythonBuiltins, node.text);
  }
  if (!value)
    rejectName(node);
  return frame().globals[node.slot] = requireUsable(*value, node.text);
}

void Evaluator::rejectName(const Node &node) {
  auto [reason, line] = *variable(node.slot).value.getIf<Unbound>();
  switch (reason) {
  case Unbound::Reason::AssignedInLoop:
    reject("'{0}' is first assigned inside the loop on line {1}, so it is undefined here; give it "
           "a value before the loop",
           node.text, line);
  case Unbound::Reason::AssignedInOneBranch:
    reject("'{0}' is assigned in only one branch of the run-time 'if' on line {1}, so it is "
           "undefined here; give it a value before the 'if'",
           node.text, line);
  case Unbound::Reason::DiffersBetweenBranches:
    reject("'{0}' cannot be chosen by the run-time 'if' on line {1}, as only numbers and tensors "
           "can; make the condition a tl.constexpr",
           node.text, line);
  case Unbound::Reason::LoopCounter:
    reject("'{0}' counts the loop on line {1} and has no value after it; copy it to a variable "
           "that is assigned before the loop",
           node.text, line);
  default:
    break;
  }
  if (frame().function && !frame().function->mayBeGlobal(node.slot))
    reject("'{0}' has no value here: the code that assigns it has not run", node.text);
  std::vector<std::string> candidates;
  for (auto [name, known] : llvm::zip_equal(frame().scope.tree.names, frame().path.variables))
    if (!known.value.is<Unbound>())
      candidates.push_back(name.str());
  // Listing the globals is slow, and outside a kernel the message is discarded anyway.
  if (builder)
    llvm::append_range(candidates, frame().scope.globals.names());
  reject("'{0}' is not defined{1}", node.text, suggestName(node.text, candidates));
}

//===----------------------------------------------------------------------===//
// Collections and calls
//===----------------------------------------------------------------------===//

void Evaluator::evaluateItem(const Node &node, std::vector<Object> &items) {
  if (node.kind == Node::Kind::Starred)
    llvm::append_range(items, *Object::ofTuple(enumerate(evaluate(node[0]))).getItems());
  else
    items.push_back(evaluate(node));
}

Object Evaluator::evaluateCollection(const Node &node) {
  std::vector<Object> items;
  for (const Node *child : node.children)
    child ? evaluateItem(*child, items) : items.push_back({});
  frame().position = node.position;
  Object collection = Object::ofTuple(std::move(items));
  if (node.kind == Node::Kind::Slice)
    collection.getIf<Aggregate>()->kind = Aggregate::Kind::Slice;
  return node.kind == Node::Kind::Dictionary ? makeDictionary(*collection.getItems()) : collection;
}

/// Tensors stay in the text as they are: `tl.device_print` shows their values, and all else their
/// types.
Object Evaluator::evaluateFormattedString(const Node &node) {
  Object text = Object::ofString("");
  for (const Node *piece : node.children) {
    bool isField = piece->kind == Node::Kind::Field;
    Object value = evaluate(isField ? (*piece)[0] : *piece);
    if (value.is<Tensor>())
      value = Aggregate{Aggregate::Kind::Text, {Object::ofTuple({value, piece->text.str()})}};
    else if (!value.getItems(Aggregate::Kind::Text))
      value = formatConstant(value, piece->text);
    text = foldBinary(Operator::Add, text, value);
    countBytes(text.countHeapBytes());
  }
  return text;
}

Object Evaluator::evaluateComprehension(const Node &node) {
  std::vector<Object> items;
  std::vector<Variable> outside = copyVariables();
  for (Object &item : enumerate(evaluate(node[2]))) {
    assign(node[1], std::move(item));
    if (!node.children[3] || requireTruth(evaluate(node[3]), "the condition of a comprehension"))
      items.push_back(evaluate(node[0]));
  }
  forEachTargetName(node[1], [&](const Node &name) { variable(name.slot) = outside[name.slot]; });
  return Object::ofTuple(std::move(items));
}

Object Evaluator::evaluateCall(const Node &node, bool isResultUsed) {
  Object callee = evaluate(node[0]);
  const auto *method = callee.getItems(Aggregate::Kind::Method);
  const auto *function = (method ? method->front() : callee).getHost<ParsedFunction>();
  if (!isResultUsed && function && function->resultReminder())
    reject("the result of '{0}' must be used{1}{2}", function->name(),
           function->resultReminder()->empty() ? "" : ": ", *function->resultReminder());
  Arguments arguments;
  for (const Node *argument : llvm::ArrayRef(node.children).drop_front())
    if (argument->kind == Node::Kind::Keyword)
      arguments.keywords.emplace_back(argument->text, evaluate((*argument)[0]));
    else
      evaluateItem(*argument, arguments.positional);
  moveTo(node.position);
  return call(callee, std::move(arguments));
}

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

/// `x[:, None]` and the like, the only indexing that a tile has.
static Tensor indexTensor(TileBuilder &tiles, Tensor tensor, const Object &index) {
  llvm::ArrayRef<int64_t> rest = tensor.shape();
  Shape shape;
  bool hasPassedEnd = false;
  for (const Object &item : index.getItems() ? llvm::ArrayRef(*index.getItems()) : index) {
    const auto *slice = item.getItems(Aggregate::Kind::Slice);
    if (!item.isNone() && !(slice && llvm::all_of(*slice, std::mem_fn(&Object::isNone))))
      reject("a tensor can be indexed only with ':' and None, not with {0}; pick elements with "
             "tl.where and tl.sum, tl.split or tl.gather",
             item.describe());
    // Triton ignores a spare ':' at the end.
    if (item.isNone() && hasPassedEnd)
      reject("too many ':' for {0}", Object(tensor).describe());
    hasPassedEnd = slice && rest.empty();
    if (!hasPassedEnd)
      shape.push_back(slice ? rest.consume_front() : 1);
  }
  llvm::append_range(shape, rest);
  return tiles.reshape(tensor, shape);
}

Object Evaluator::applyBinary(Operator op, const Object &left, const Object &right) {
  if (std::optional<Object> result = applyOverloaded(*this, op, left, right))
    return *result;
  bool hasTensor = left.is<Tensor>() || right.is<Tensor>();
  bool comparesWithNone =
      (op == Operator::Equal || op == Operator::NotEqual) && (left.isNone() || right.isNone());
  if (hasTensor && comparesWithNone)
    return op == Operator::NotEqual;
  if (!hasTensor || op >= Operator::Is)
    return foldBinary(op, left, right);
  return buildBinary(tiles(), op, left, right);
}

/// As in Triton, `Mode.RELU.value` is the member's value, but `MODE.value` is the constexpr's.
static bool unwrapsEnumMember(const Node &attribute, const Object &object) {
  const auto *holder = object.getHost<Namespace>();
  return holder && attribute.text == "value" && attribute[0].kind == Node::Kind::Name &&
         holder->lookup("_value_");
}

Object Evaluator::evaluateOperation(const Node &node) {
  Object first = evaluate(node[0]);
  Object second = node.children.size() > 1 ? evaluate(node[1]) : Object();
  const auto *tensor = first.getIf<Tensor>();
  frame().position = node.position;
  if (tensor || second.is<Tensor>())
    moveTo(node.position);
  if (node.kind == Node::Kind::Attribute)
    return unwrapsEnumMember(node, first) ? first : getAttribute(*this, first, node.text);
  if (node.kind == Node::Kind::Binary)
    return applyBinary(node.op, first, second);
  if (node.kind == Node::Kind::Subscript) {
    if (std::optional<Object> method = findRecordMethod(first, "__getitem__"))
      return call(*method, {{second}});
    return tensor ? indexTensor(tiles(), *tensor, second) : foldSubscript(first, second);
  }
  if (std::optional<Object> result = applyOverloaded(*this, node.op, first, {}))
    return *result;
  return tensor ? buildUnary(tiles(), node.op, *tensor) : foldUnary(node.op, first);
}

/// A compile-time operand short-circuits. After a tensor, the other side always runs.
Object Evaluator::evaluateLogical(const Node &node) {
  bool isOr = node.op == Operator::Or;
  auto decides = [&](const Object &side) { return requireTruth(side, "an operand") == isOr; };
  Object left = evaluate(node[0]);
  if (!left.is<Tensor>())
    return decides(left) ? left : evaluate(node[1]);
  Object right = evaluate(node[1]);
  if (!right.is<Tensor>())
    return decides(right) ? right : left;
  moveTo(node.position);
  return buildLogical(tiles(), node.op, *left.getIf<Tensor>(), *right.getIf<Tensor>());
}

} // namespace ridge::frontend
