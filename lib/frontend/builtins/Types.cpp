// Types as objects, their methods, and conversions between them.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/Attributes.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::StringRef;
using enum ElementType;

static llvm::SmallVector<DType> listTypes() {
  llvm::SmallVector<DType> types(allElementTypes());
  for (auto [element, bias] : {std::pair(F8E4M3, 15), {F8E4M3, 8}, {F8E5M2, 16}})
    types.emplace_back(element).bias = bias;
  return types;
}

static Object cast(Call &call) {
  DType type = call.type("dtype");
  if (call.flag("bitcast"))
    return call.tiles().bitcast(call.tensor("input"), type);
  bool roundsTowardZero = call.choice("fp_downcast_rounding", {"rtne", "rtz"}) == 1;
  if (call["input"].isNumber() && !roundsTowardZero)
    return call.tiles().cast(call["input"], type);
  Tensor input = call.tensor("input");
  if (roundsTowardZero && input.type.isFloat() && type.isFloat() && type.bits() < input.type.bits())
    return call.evaluator.call(kLanguage, "_narrow_toward_zero", {input, type});
  return call.tiles().cast(input, type);
}

static void addPredicate(Registry &registry, const llvm::Twine &name,
                         std::function<bool(DType)> holds) {
  registry.addFunction("dtype.is_" + name, "self", [=](Call &call) {
    return call["self"].is<DType>() && holds(call.type("self"));
  });
}

static void addTypeMethods(Registry &registry) {
  for (DType type : listTypes())
    addPredicate(registry, type.str(), [=](DType other) { return other == type; });
  addPredicate(registry, "void", [](DType) { return false; });
  addPredicate(registry, "const", &DType::isConst);
  addPredicate(registry, "bool", [](DType type) { return type == I1; });
  addPredicate(registry, "int", &DType::isInteger);
  addPredicate(registry, "int_signed", &DType::isSigned);
  addPredicate(registry, "int_unsigned", &DType::isUnsigned);
  addPredicate(registry, "floating", &DType::isFloat);
  addPredicate(registry, "fp8", &DType::isFloat8);
  addPredicate(registry, "standard_floating",
               [](DType type) { return type.isFloat() && !type.isFloat8(); });
  addPredicate(registry, "ptr", &DType::isPointer);
  registry.addFunction("dtype.is_block", "self",
                       [](Call &call) { return !call["self"].is<DType>(); });

  for (StringRef name : {"SIGNEDNESS.SIGNED", "KIND.BOOLEAN"})
    registry.add("tl.dtype." + name, 0);
  for (StringRef name : {"SIGNEDNESS.UNSIGNED", "KIND.INTEGRAL"})
    registry.add("tl.dtype." + name, 1);
  registry.add("tl.dtype.KIND.FLOATING", 2);
  registry.addFunction("dtype.kind", "self",
                       [](Call &call) { return getKindRank(call.type("self")); });
  registry.addFunction("dtype.with_element_ty", "self element_ty", [](Call &call) -> Object {
    const auto *block = call["self"].getItems(Aggregate::Kind::BlockType);
    if (!block)
      return call.type("element_ty");
    return Aggregate{Aggregate::Kind::BlockType, {call.type("element_ty"), block->back()}};
  });
  registry.addFunction("dtype.get_block_shapes", "self", [](Call &call) {
    return getAttribute(call.evaluator, call["self"], "shape");
  });
  for (bool isMaximum : {false, true})
    registry.addFunction(isMaximum ? "dtype.get_int_max_value" : "dtype.get_int_min_value", "self",
                         [=](Call &call) {
                           DType type = call.type("self");
                           if (!type.isInteger())
                             call.rejectArgument("self", "an integer type");
                           Integer limit = Integer(1) << (type.bits() - type.isSigned());
                           return isMaximum ? limit - 1 : type.isSigned() ? -limit : 0;
                         });
}

void addTypeBuiltins(Registry &registry) {
  for (DType type : listTypes())
    registry.add("tl." + (type.bias ? "float" + type.str().substr(2) : languageName(type.element)),
                 type);
  registry.add("tl.pi32_t", DType(I32, /*isPointer=*/true));
  registry.add("tl.TRITON_MAX_TENSOR_NUMEL", kMaxTileElements);
  registry.add("tl.CONSTEXPR_0", 0);
  registry.add("tl.N_ROUNDS_DEFAULT", 10);
  addTypeMethods(registry);

  registry.addFunction("tl.cast", "input dtype fp_downcast_rounding? bitcast?", cast);
  registry.addFunction("tl.to_tensor", "x", [](Call &call) { return call.tensor("x"); });
  registry.addFunction("tl.dtype", "name", [](Call &call) {
    for (DType type : listTypes())
      if (type.str() == call.text("name"))
        return type;
    call.rejectArgument("name", "the name of a type, such as 'fp16' or 'int32'");
  });
  registry.addFunction("tl.pointer_type", "element_ty address_space? const?", [](Call &call) {
    if (call.type("element_ty").isPointer)
      reject("pointers to pointers are not supported; load the addresses as tl.int64 and convert "
             "them");
    DType type = call.type("element_ty").pointer();
    type.isConst = call.flag("const");
    return type;
  });
  registry.addFunction("tl.tuple_type", "types fields?", [](Call &call) {
    Aggregate type{Aggregate::Kind::Tuple, call.evaluator.enumerate(call["types"])};
    if (call.has("fields"))
      for (const Object &field : call.evaluator.enumerate(call["fields"]))
        type.fields.push_back(field.str());
    if (call.has("fields") && type.fields.size() != type.items.size())
      call.rejectArgument("fields", "one name for each type");
    return type;
  });
  registry.addFunction("tl.constexpr_type", "value", [](Call &call) {
    return findAttribute(call.evaluator, call["value"], "type").value_or(call["value"]);
  });
  registry.addFunction("tl.block_type", "element_ty shape", [](Call &call) {
    return Aggregate{Aggregate::Kind::BlockType,
                     {call.type("element_ty"), Object::ofShape(call.integers("shape"))}};
  });
  registry.addFunction("tl.get_int_dtype", "bitwidth signed", [](Call &call) {
    std::optional<DType> type = DType::ofInteger(call.integer("bitwidth"), call.flag("signed"));
    if (!type)
      call.rejectArgument("bitwidth", "1, 8, 16, 32 or 64");
    return *type;
  });
  for (StringRef name : {"tl.tensor", "tl.tensor_descriptor", "tl.tensor_descriptor_base",
                         "tl.tensor_descriptor_type", "tl.const"})
    registry.addFunction(name, "*arguments", [](Call &call) -> Object {
      reject("{0} is only for annotations and isinstance()", call.name());
    });
}

} // namespace ridge::frontend
