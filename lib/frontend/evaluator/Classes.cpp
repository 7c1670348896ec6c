#include "lib/frontend/evaluator/Classes.h"

#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::ArrayRef;
using llvm::StringRef;
using Kind = Aggregate::Kind;
using Defaults = std::vector<std::optional<Object>>;

std::optional<Object> lookUp(const Namespace &type, StringRef name) {
  std::optional<Constant> member = type.lookup(name);
  return member ? std::optional(toObject(*member)) : std::nullopt;
}

static std::vector<Object> lookUpItems(const Namespace &type, StringRef name) {
  Object tuple = lookUp(type, name).value_or(Object());
  return tuple.getItems() ? *tuple.getItems() : std::vector<Object>();
}

static std::vector<std::string> lookUpNames(const Namespace &type, StringRef name) {
  std::vector<std::string> names;
  for (const Object &item : lookUpItems(type, name))
    names.push_back(item.str());
  return names;
}

static std::vector<Object> bindFields(const Namespace &type, ArrayRef<std::string> names,
                                      const Defaults &defaults, Arguments arguments) {
  llvm::SmallVector<Formal> formals;
  for (auto [name, fallback] : llvm::zip_equal(names, defaults))
    formals.push_back({name, fallback ? Formal::Kind::Optional : Formal::Kind::Required});
  Defaults given = bindArguments(type.describe(), formals, std::move(arguments));
  std::vector<Object> items;
  for (auto [value, fallback] : llvm::zip_equal(given, defaults))
    items.push_back(value ? *value : *fallback);
  return *Object::ofTuple(std::move(items)).getItems();
}

static Object makeNamedTuple(const Namespace &type, Arguments arguments) {
  std::vector<std::string> names = lookUpNames(type, "_fields");
  // The defaults are those of the last fields.
  std::vector<Object> last = lookUpItems(type, "_field_defaults");
  Defaults defaults(names.size() - std::min(last.size(), names.size()));
  llvm::append_range(defaults, last);
  defaults.resize(names.size());
  return Aggregate{Kind::Tuple, bindFields(type, names, defaults, std::move(arguments)), names};
}

/// Holds each field to its annotation.
static void checkFields(Evaluator &evaluator, const Namespace &type, Aggregate &record) {
  std::vector<std::string> kinds = lookUpNames(type, kAggregateKinds);
  for (auto [name, kind, value] : llvm::zip(record.fields, kinds, record.items)) {
    std::string role = "the field '" + name + "' of " + type.describe();
    if (value.is<Unbound>())
      reject("__init__ does not assign {0}", role);
    if (kind == "constexpr")
      value = requireConstant(value, role);
    // An argument that is specialised to 1 arrives as a number.
    if (kind == "tensor" && value.isNumber())
      value = evaluator.tiles().materialise(value);
    bool isTensor = value.is<Tensor>() || value.getItems(Kind::BlockPointer);
    if ((kind == "tensor" && !isTensor) || (kind == "tuple" && !value.getItems()))
      reject("{0} is a tl.{1}, so it cannot be {2}", role, kind, value.describe());
  }
}

static Object makeRecord(Evaluator &evaluator, const Object &holder, Arguments arguments) {
  const Namespace &type = *holder.getHost<Namespace>();
  Aggregate record{Kind::Record, {}, lookUpNames(type, kAggregateFields)};
  Defaults defaults;
  for (const std::string &name : record.fields)
    defaults.push_back(lookUp(type, name));
  Object init = lookUp(type, kAggregateInit).value_or(Object());
  if (init.isNone()) {
    record.items = bindFields(type, record.fields, defaults, std::move(arguments));
    record.items.push_back(holder);
  } else {
    for (const std::optional<Object> &fallback : defaults)
      record.items.push_back(fallback.value_or(Unbound{}));
    record.items.push_back(holder);
    Object filled = evaluator.call(Aggregate{Kind::Method, {init, record}}, std::move(arguments));
    if (!filled.getItems(Kind::Record) || filled.getItems(Kind::Record)->back() != holder)
      reject("the __init__ of {0} must keep its first parameter", type.describe());
    record = *filled.getIf<Aggregate>();
  }
  checkFields(evaluator, type, record);
  return record;
}

Object instantiate(Evaluator &evaluator, const Object &type, Arguments arguments) {
  const Namespace &members = *type.getHost<Namespace>();
  if (members.lookup(kAggregateFields))
    return makeRecord(evaluator, type, std::move(arguments));
  if (!members.lookup("_fields"))
    reject("{0} cannot be called; of Python's classes, a kernel can make only named tuples and "
           "those with @triton.aggregate",
           members.describe());
  return makeNamedTuple(members, std::move(arguments));
}

Object &getField(Object &instance, StringRef name) {
  Aggregate &record = *instance.getIf<Aggregate>();
  auto field = llvm::find(record.fields, name);
  if (field == record.fields.end())
    reject("{0} has no field '{1}'{2}", instance.describe(), name,
           suggestName(name, record.fields));
  return record.items[field - record.fields.begin()];
}

Object replaceFields(Evaluator &evaluator, const Object &original, const Aggregate &changes) {
  if (!original.is<Aggregate>() || original.getIf<Aggregate>()->fields.empty())
    reject("{0} has no fields to replace", original.describe());
  Object changed = original;
  for (auto [name, value] : llvm::zip_equal(changes.fields, changes.items))
    getField(changed, name) = value;
  const Aggregate &copy = *changed.getIf<Aggregate>();
  if (copy.kind != Kind::Record)
    return copy;
  // As in Triton, the copy goes through the constructor.
  Arguments arguments;
  for (auto [name, value] : llvm::zip(copy.fields, copy.items))
    arguments.keywords.emplace_back(name, value);
  return makeRecord(evaluator, copy.items.back(), std::move(arguments));
}

std::optional<Object> findRecordMember(const Object &record, StringRef name) {
  const auto *items = record.getItems(Kind::Record);
  if (!items)
    return std::nullopt;
  std::optional<Object> member = lookUp(*items->back().getHost<Namespace>(), name);
  if (member && member->getHost<JitFunction>())
    return Aggregate{Kind::Method, {*member, record}};
  return member;
}

std::optional<Object> findRecordMethod(const Object &record, StringRef name) {
  std::optional<Object> member = findRecordMember(record, name);
  return member && member->getItems(Kind::Method) ? member : std::nullopt;
}

/// The method that the left operand offers, and the one that the right operand offers.
static std::pair<std::string, std::string> getMethodNames(Operator op) {
  static constexpr std::array kStems = {
      "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift",
      "and", "or",  "xor", "lt",      "le",       "gt",  "ge",  "eq",     "ne",     "",
      "",    "",    "",    "",        "",         "not", "neg", "pos",    "invert"};
  static constexpr std::array kMirrored = {"gt", "ge", "lt", "le", "eq", "ne"};
  auto index = static_cast<size_t>(op);
  std::string stem = kStems[index];
  std::string reflected =
      isComparison(op) ? kMirrored[index - static_cast<size_t>(Operator::Less)] : "r" + stem;
  return {"__" + stem + "__", "__" + reflected + "__"};
}

std::optional<Object> applyOverloaded(Evaluator &evaluator, Operator op, const Object &left,
                                      const Object &right) {
  if (!left.getItems(Kind::Record) && !right.getItems(Kind::Record))
    return std::nullopt;
  auto [forward, reflected] = getMethodNames(op);
  auto offer = [&](const Object &owner, StringRef name, const Object &other) {
    std::optional<Object> result = findRecordMethod(owner, name);
    if (result)
      result = evaluator.call(*result, op >= Operator::Not ? Arguments() : Arguments{{other}});
    return result == findMember(kPythonBuiltins, "NotImplemented") ? std::nullopt : result;
  };
  std::optional<Object> result = offer(left, forward, right);
  result = result ? result : offer(right, reflected, left);
  if (result || op != Operator::NotEqual)
    return result;
  // As in Python, `!=` without a method of its own is the opposite of `==`.
  result = applyOverloaded(evaluator, Operator::Equal, left, right);
  return result ? std::optional(evaluator.applyBinary(Operator::Equal, *result, false)) : result;
}

} // namespace ridge::frontend
