// Types as objects, their methods, and conversions between them.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::StringRef;
using enum ElementType;

static Object cast(Call &call) {
  DType type = call.type("dtype");
  if (call.flag("bitcast"))
    return call.tiles().bitcast(call.tensor("input"), type);
  bool roundsTowardZero = call.choice("fp_downcast_rounding", {"rtne", "rtz"}) == 1;
  if (call["input"].isNumber() && !roundsTowardZero)
    return call.tiles().cast(call["input"], type);
  Tensor input = call.tensor("input");
  if (roundsTowardZero && input.type.isFloat() && type.isFloat() && type.bits() < input.type.bits())
    return call.evaluator.call(*findMember(kLanguage, "_narrow_toward_zero"), {{input, type}});
  return call.tiles().cast(input, type);
}

static void addPredicate(Registry &registry, const llvm::Twine &name,
                         std::function<bool(DType)> holds) {
  registry.addFunction("dtype.is_" + name, "self", [=](Call &call) {
    return call["self"].is<DType>() && holds(call.type("self"));
  });
}

static void addTypeMethods(Registry &registry) {
  for (DType type : allElementTypes())
    addPredicate(registry, type.str(), [=](DType other) { return other == type; });
  for (StringRef name : {"fp8e4b8", "fp8e4b15", "fp8e5b16", "void"})
    addPredicate(registry, name, [](DType) { return false; });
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
  for (ElementType type : allElementTypes())
    registry.add("tl." + languageName(type), DType(type));
  registry.add("tl.pi32_t", DType(I32, /*isPointer=*/true));
  registry.add("tl.TRITON_MAX_TENSOR_NUMEL", kMaxTileElements);
  registry.add("tl.CONSTEXPR_0", 0);
  addTypeMethods(registry);

  registry.addFunction("tl.cast", "input dtype fp_downcast_rounding? bitcast?", cast);
  registry.addFunction("tl.to_tensor", "x", [](Call &call) { return call.tensor("x"); });
  registry.addFunction("tl.dtype", "name", [](Call &call) {
    for (DType type : allElementTypes())
      if (type.str() == call.text("name"))
        return type;
    call.rejectArgument("name", "the name of a type, such as 'fp16' or 'int32'");
  });
  registry.addFunction("tl.pointer_type", "element_ty address_space? const?", [](Call &call) {
    if (call.type("element_ty").isPointer)
      reject("pointers to pointers are not supported; load the addresses as tl.int64 and convert "
             "them");
    return DType(call.type("element_ty").element, /*isPointer=*/true);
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
  for (StringRef name : {"tl.tensor", "tl.tensor_descriptor", "tl.const"})
    registry.addFunction(name, "*arguments", [](Call &call) -> Object {
      reject("{0} is only for annotations and isinstance()", call.name());
    });
}

} // namespace ridge::frontend
