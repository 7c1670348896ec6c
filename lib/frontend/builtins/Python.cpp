// Python's own builtins, its `math` module, and the ranges that loops run over.

#include "dialect/ridge/LoopHints.h"
#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/Attributes.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/ConstantOperators.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include <numbers>

namespace ridge::frontend {

using llvm::StringRef;
using Kind = Aggregate::Kind;

/// More than any device's shared memory could hold.
static constexpr int64_t kMaxStages = 64;

static void remarkOnLoopHint(Call &call, StringRef keyword, StringRef reason) {
  mlir::emitRemark(call.tiles().getLoc()) << keyword << " has no effect: " << reason;
}

/// Remarks on the hints that Ridge ignores. `disallow_acc_multi_buffer` needs none, since Ridge
/// never gives an accumulator more than one buffer.
static void remarkOnLoopHints(Call &call) {
  if (call.has("loop_unroll_factor") && call.integer("loop_unroll_factor") > 1)
    remarkOnLoopHint(call, "loop_unroll_factor", "unroll with tl.static_range");
  if (call.flag("disable_licm"))
    remarkOnLoopHint(call, "disable_licm", "disable the optimisation 'licm' for the whole kernel");
}

static Object makeRange(Call &call, Kind kind) {
  for (const Object &bound : {call["arg1"], call["arg2"], call["step"]})
    if (!bound.isNone() && !bound.getInteger() && !bound.is<Tensor>())
      reject("{0} takes integers, not {1}", call.name(), bound.describe());
  bool hasStart = call.has("arg2");
  Object step = call.has("step") ? call["step"] : 1;
  if (kind == Kind::StaticRange)
    step = requireInteger(step, call.role("step"));
  if (step.getInteger() == 0)
    reject("{0} cannot be 0", call.role("step"));
  Object stages;
  if (call.has("num_stages"))
    stages = std::clamp<int64_t>(call.integer("num_stages"), 1, kMaxStages);
  std::vector<Object> items = {hasStart ? call["arg1"] : 0, call[hasStart ? "arg2" : "arg1"], step,
                               stages};
  for (const LoopHint &hint : kLoopHints)
    items.emplace_back(call.flag(hint.keyword));
  return Aggregate{kind, std::move(items)};
}

static Object truncate(double value) {
  if (!(std::abs(value) < 0x1p120))
    reject("cannot convert {0} to an integer", Object(value).str());
  return static_cast<Integer>(value);
}

static double getReal(Call &call, StringRef parameter) {
  std::optional<double> value = requireConstant(call[parameter], call.role(parameter)).getReal();
  if (!value)
    call.rejectArgument(parameter, "a number");
  return *value;
}

/// The argument of `int` or `float`, with a string read as a number.
static Object readNumber(Call &call) {
  if (const auto *tensor = call["x"].getIf<Tensor>();
      tensor && !tensor->ir.getDefiningOp<mlir::arith::ConstantOp>())
    reject("{0}() takes a compile-time value, not {1}; convert with .to()", call.name(),
           call["x"].describe());
  Object value = requireConstant(call["x"], call.role("x"));
  if (value.is<std::string>())
    if (std::optional<Constant> parsed = parseConstant(value.str()))
      value = toObject(*parsed);
  if (!value.isNumber())
    call.rejectArgument("x", "a number");
  return value;
}

static Object findExtreme(Call &call, Extreme which) {
  llvm::ArrayRef<Object> items = call.items("values");
  if (items.empty())
    reject("{0}() needs at least one value", call.name());
  Object best = items.consume_front();
  for (const Object &item : items)
    if (best.is<Tensor>() || item.is<Tensor>())
      best = buildExtreme(call.tiles(), which, best, item, call.flag("propagate_nan"));
    else if (foldBinary(which == Extreme::Minimum ? Operator::Less : Operator::Greater, item,
                        best) == true)
      best = item;
  return best;
}

static bool isInstance(const Object &object, const Object &type) {
  if (const auto *types = type.getItems())
    return llvm::any_of(*types, [&](const Object &each) { return isInstance(object, each); });
  if (const auto *holder = type.getHost<Namespace>()) {
    if (holder->lookup(kAggregateFields))
      return object.getItems(Kind::Record) && object.getItems(Kind::Record)->back() == type;
    if (std::optional<Constant> fields = holder->lookup("_fields"))
      return object.getItems() &&
             llvm::equal(
                 object.getIf<Aggregate>()->fields, enumerateItems(toObject(*fields)),
                 [](const std::string &own, const Object &other) { return own == other.str(); });
  }
  bool isRunTime = object.is<Tensor>() || object.getItems(Kind::BlockPointer) ||
                   object.getItems(Kind::Descriptor) || object.getItems(Kind::Record);
  const auto *dtype = object.getIf<DType>();
  std::optional<bool> answer =
      llvm::StringSwitch<std::optional<bool>>(type.is<const Builtin *>() ? type.str() : "")
          .Case("bool", object.is<bool>())
          .Case("int", object.getInteger().has_value())
          .Case("float", object.is<double>())
          .Case("str", object.is<std::string>())
          .Cases({"tuple", "list", "tl.tuple", "tl.tuple_type"}, object.getItems() != nullptr)
          .Case("tl.tensor", object.is<Tensor>() || object.getItems(Kind::BlockPointer))
          .Case("tl.constexpr", !isRunTime && !object.getItems())
          .Case("tl.slice", object.getItems(Kind::Slice) != nullptr)
          .Case("tl.dtype", dtype || object.getItems(Kind::BlockType))
          .Case("tl.pointer_type", dtype && dtype->isPointer)
          .Case("tl.block_type", object.getItems(Kind::BlockType) != nullptr)
          .Cases({"tl.tensor_descriptor", "tl.tensor_descriptor_base"},
                 object.getItems(Kind::Descriptor) != nullptr)
          .Default(std::nullopt);
  if (!answer)
    reject("isinstance() needs a class, not {0}", type.describe());
  return *answer;
}

static Object zipItems(llvm::ArrayRef<Object> sequences) {
  auto columns = llvm::map_to_vector(sequences, enumerateItems);
  std::vector<Object> rows;
  while (!columns.empty() &&
         llvm::all_of(columns, [&](auto &column) { return rows.size() < column.size(); })) {
    std::vector<Object> row;
    for (const std::vector<Object> &column : columns)
      row.push_back(column[rows.size()]);
    rows.push_back(Object::ofTuple(std::move(row)));
  }
  return Object::ofTuple(std::move(rows));
}

static Object accumulate(Call &call, Operator op, Object total) {
  for (const Object &item : call.evaluator.enumerate(call["items"]))
    total = call.evaluator.applyBinary(op, total, item);
  return total;
}

static void addSequenceFunctions(Registry &registry) {
  for (StringRef name : {".tuple", ".list", "tl.tuple"})
    registry.addFunction(name, "items? type?", [](Call &call) {
      Object tuple = Object::ofTuple(call.has("items") ? call.evaluator.enumerate(call["items"])
                                                       : std::vector<Object>());
      if (call["type"].getItems() && call["type"].getItems()->size() == tuple.getItems()->size())
        tuple.getIf<Aggregate>()->fields = call["type"].getIf<Aggregate>()->fields;
      return tuple;
    });
  for (StringRef name : {".slice", "tl.slice"})
    registry.addFunction(name, "start stop step?", [](Call &call) {
      return Aggregate{Kind::Slice, {call["start"], call["stop"], call["step"]}};
    });
  for (StringRef name : {"triton.aggregate_replace", "tl.aggregate_replace", "tuple._replace"})
    registry.addFunction(name, "instance **changes", [](Call &call) {
      return replaceFields(call.evaluator, call["instance"], *call["changes"].getIf<Aggregate>());
    });
  registry.addFunction("tuple.index", "self value", [](Call &call) {
    for (auto [index, item] : llvm::enumerate(call.evaluator.enumerate(call["self"])))
      if (foldBinary(Operator::Equal, item, call["value"]) == true)
        return index;
    reject("{0} is not in {1}", call["value"].str(), call["self"].str());
  });
  registry.addFunction(".len", "items", [](Call &call) -> Object {
    if (std::optional<Object> method = findRecordMethod(call["items"], "__len__"))
      return call.evaluator.call(*method, {});
    const auto *text = call["items"].getIf<std::string>();
    return text ? text->size() : call.evaluator.enumerate(call["items"]).size();
  });
  registry.addFunction(".reversed", "items", [](Call &call) {
    std::vector<Object> items = call.evaluator.enumerate(call["items"]);
    return Object::ofTuple({items.rbegin(), items.rend()});
  });
  registry.addFunction(".zip", "*items", [](Call &call) {
    return zipItems(call.evaluator.enumerate(call["items"]));
  });
  registry.addFunction(".enumerate", "items", [](Call &call) {
    Aggregate indices{Kind::StaticRange, {0, call.evaluator.enumerate(call["items"]).size(), 1}};
    return zipItems({indices, call["items"]});
  });
  registry.addFunction(".sum", "items",
                       [](Call &call) { return accumulate(call, Operator::Add, 0); });
  registry.addFunction("math.prod", "items",
                       [](Call &call) { return accumulate(call, Operator::Multiply, 1); });
  for (bool wanted : {false, true})
    registry.addFunction(wanted ? ".any" : ".all", "items", [=](Call &call) {
      return wanted ==
             llvm::any_of(call.evaluator.enumerate(call["items"]), [&](const Object &item) {
               return requireTruth(item, call.role("items")) == wanted;
             });
    });
  registry.addFunction("str.startswith", "self prefix", [](Call &call) {
    return StringRef(call.text("self")).starts_with(call.text("prefix"));
  });
  registry.addFunction("str.endswith", "self suffix", [](Call &call) {
    return StringRef(call.text("self")).ends_with(call.text("suffix"));
  });
  registry.addFunction("str.split", "self sep", [](Call &call) {
    std::string text = call.text("self"), separator = call.text("sep");
    if (separator.empty())
      call.rejectArgument("sep", "some text");
    std::vector<Object> parts;
    for (StringRef part : llvm::split(text, separator))
      parts.emplace_back(part.str());
    return Object::ofTuple(std::move(parts));
  });
  registry.addFunction("str.lower", "self",
                       [](Call &call) { return StringRef(call.text("self")).lower(); });
  registry.addFunction("str.upper", "self",
                       [](Call &call) { return StringRef(call.text("self")).upper(); });
}

static const std::vector<Object> &getEntries(Call &call) {
  if (!call["self"].getItems(Kind::Dictionary))
    call.rejectArgument("self", "a dict");
  return *call["self"].getItems(Kind::Dictionary);
}

static void addDictionaryFunctions(Registry &registry) {
  registry.addFunction(".dict", "items", [](Call &call) {
    const auto *entries = call["items"].getItems(Kind::Dictionary);
    return makeDictionary(entries ? *entries : call.evaluator.enumerate(call["items"]));
  });
  for (auto [name, side] : {std::pair("dict.keys", 0), {"dict.values", 1}})
    registry.addFunction(name, "self", [side](Call &call) {
      std::vector<Object> items;
      for (const Object &entry : getEntries(call))
        items.push_back((*entry.getItems())[side]);
      return Object::ofTuple(std::move(items));
    });
  registry.addFunction("dict.get", "self key default?", [](Call &call) {
    return findEntry(getEntries(call), call["key"]).value_or(call["default"]);
  });
  registry.addFunction("dict.items", "self",
                       [](Call &call) { return Object::ofTuple(getEntries(call)); });
}

static void addNumberFunctions(Registry &registry) {
  registry.addFunction(".int", "x", [](Call &call) {
    Object value = readNumber(call);
    return value.is<double>() ? truncate(*value.getReal()) : *value.getInteger();
  });
  registry.addFunction(".float", "x", [](Call &call) { return *readNumber(call).getReal(); });
  registry.addFunction(".bool", "x", [](Call &call) { return call.flag("x"); });
  registry.addFunction(".str", "x", [](Call &call) { return Object::ofString(call["x"].str()); });
  registry.addFunction(".round", "x", [](Call &call) {
    return call["x"].is<Integer>() ? call["x"] : truncate(std::nearbyint(getReal(call, "x")));
  });
  registry.addFunction(".abs", "x", [](Call &call) {
    if (!call["x"].isNumber())
      return call.evaluator.call(kLanguage, "abs", {call["x"]});
    return foldUnary(std::signbit(*call["x"].getReal()) ? Operator::Negate : Operator::Plus,
                     call["x"]);
  });
  registry.addFunction(".pow", "x y", [](Call &call) {
    return call.evaluator.applyBinary(Operator::Power, call["x"], call["y"]);
  });
  registry.addFunction(".divmod", "x y", [](Call &call) {
    return Object::ofTuple({call.evaluator.applyBinary(Operator::FloorDivide, call["x"], call["y"]),
                            call.evaluator.applyBinary(Operator::Modulo, call["x"], call["y"])});
  });
  for (Extreme which : {Extreme::Minimum, Extreme::Maximum})
    for (StringRef prefix : {".", "tl.builtin_"})
      registry.addFunction(prefix + (which == Extreme::Minimum ? "min" : "max"),
                           "*values propagate_nan?",
                           [=](Call &call) { return findExtreme(call, which); });
  registry.addFunction("tensor.bit_length", "self", [](Call &call) {
    int64_t value = call.integer("self");
    return std::bit_width(value < 0 ? -static_cast<uint64_t>(value) : value);
  });
}

static void addMathModule(Registry &registry) {
  registry.add("math.pi", std::numbers::pi);
  registry.add("math.tau", 2 * std::numbers::pi);
  registry.add("math.e", std::numbers::e);
  registry.add("math.inf", std::numeric_limits<double>::infinity());
  registry.add("math.nan", std::numeric_limits<double>::quiet_NaN());

  using Function = std::pair<StringRef, double (*)(double)>;
  auto apply = [](Call &call, double (*function)(double), StringRef parameter) {
    double x = getReal(call, parameter), y = function(x);
    if (std::isfinite(x) && !std::isfinite(y))
      reject("{0}({1}) has no finite value", call.name(), call[parameter].str());
    return y;
  };
  for (Function entry : {Function{"sqrt", ::sqrt},
                         {"exp", ::exp},
                         {"exp2", ::exp2},
                         {"log2", ::log2},
                         {"log10", ::log10},
                         {"log1p", ::log1p},
                         {"sin", ::sin},
                         {"cos", ::cos},
                         {"tan", ::tan},
                         {"tanh", ::tanh},
                         {"erf", ::erf},
                         {"fabs", ::fabs}})
    registry.addFunction("math." + entry.first, "x",
                         [=](Call &call) { return apply(call, entry.second, "x"); });
  for (Function entry : {Function{"floor", ::floor}, {"ceil", ::ceil}, {"trunc", ::trunc}})
    registry.addFunction("math." + entry.first, "x", [=](Call &call) {
      return call["x"].is<Integer>() ? call["x"] : truncate(apply(call, entry.second, "x"));
    });
  registry.addFunction("math.log", "x base?", [=](Call &call) {
    return foldBinary(Operator::Divide, apply(call, ::log, "x"),
                      call.has("base") ? apply(call, ::log, "base") : 1.0);
  });
  registry.addFunction("math.pow", "x y", [](Call &call) {
    return foldBinary(Operator::Power, getReal(call, "x"), getReal(call, "y"));
  });
}

void addPythonBuiltins(Registry &registry) {
  addSequenceFunctions(registry);
  addDictionaryFunctions(registry);
  addNumberFunctions(registry);
  addMathModule(registry);

  registry.addFunction(".range", "arg1 arg2? step?",
                       [](Call &call) { return makeRange(call, Kind::Range); });
  registry.addFunction(
      "tl.range",
      "arg1 arg2? step? num_stages? loop_unroll_factor? disallow_acc_multi_buffer? "
      "flatten? warp_specialize? disable_licm?",
      [](Call &call) {
        remarkOnLoopHints(call);
        return makeRange(call, Kind::Range);
      });
  registry.addFunction("tl.static_range", "arg1 arg2? step?",
                       [](Call &call) { return makeRange(call, Kind::StaticRange); });
  registry.addFunction("tl.condition", "arg1 disable_licm?", [](Call &call) {
    remarkOnLoopHints(call);
    return call["arg1"];
  });
  for (StringRef name : {"tl.constexpr", "tl._unwrap_if_constexpr"})
    registry.addFunction(name, "value", [](Call &call) { return call["value"]; });

  registry.addFunction(".isinstance", "object class",
                       [](Call &call) { return isInstance(call["object"], call["class"]); });
  registry.addFunction(".hasattr", "object name", [](Call &call) {
    return findAttribute(call.evaluator, call["object"], call.text("name")).has_value();
  });
  registry.addFunction(".getattr", "object name *default", [](Call &call) {
    std::vector<Object> fallback = enumerateItems(call["default"]);
    if (fallback.empty())
      return getAttribute(call.evaluator, call["object"], call.text("name"));
    return findAttribute(call.evaluator, call["object"], call.text("name")).value_or(fallback[0]);
  });
}

} // namespace ridge::frontend
