#include "lib/frontend/evaluator/Attributes.h"

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/builtins/Windows.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::StringRef;
using Kind = Aggregate::Kind;

static std::optional<Object> findMethod(StringRef module, StringRef name, const Object &self) {
  std::optional<Object> function = findMember(module, name);
  if (function && (function->is<const Builtin *>() || function->getHost<JitFunction>()))
    return Aggregate{Kind::Method, {std::move(*function), self}};
  return std::nullopt;
}

static int getMantissaBits(ElementType type) {
  static constexpr std::array kBits = {3, 2, 10, 7, 23, 52};
  return kBits[static_cast<size_t>(type) - static_cast<size_t>(ElementType::F8E4M3)];
}

static std::optional<Object> findTypeAttribute(DType type, StringRef name) {
  if (name == "scalar")
    return type;
  if (name == "name")
    return type.str();
  if (name == "element_ty" && type.isPointer)
    return type.pointee();
  if (name == "primitive_bitwidth" || (name == "int_bitwidth" && type.isInteger()))
    return type.bits();
  if (name == "itemsize")
    return type.bits() / 8;
  if (name == "fp_mantissa_width" && type.isFloat())
    return getMantissaBits(type.element);
  if (name == "exponent_bias" && type.isFloat())
    return type.bias ? type.bias : (1 << (type.bits() - getMantissaBits(type.element) - 2)) - 1;
  if (name == "int_signedness" && type.isInteger())
    return findMember("tl.dtype.SIGNEDNESS", type.isSigned() ? "SIGNED" : "UNSIGNED");
  return findMethod(kTypeMethods, name, type);
}

static std::optional<Object> findBlockTypeAttribute(Evaluator &evaluator, const Object &type,
                                                    StringRef name) {
  const std::vector<Object> &parts = *type.getItems(Kind::BlockType);
  if (name == "scalar" || name == "element_ty")
    return parts[0];
  if (name == "numel" || name == "nbytes") {
    Object count = name == "numel" ? 1 : parts[0].getIf<DType>()->bits() / 8;
    for (const Object &side : *parts[1].getItems())
      count = evaluator.applyBinary(Operator::Multiply, count, side);
    return count;
  }
  return name == "shape" ? parts[1] : findMethod(kTypeMethods, name, type);
}

/// Numbers have these attributes too, so that an argument specialised to 1 keeps them.
static std::optional<Object> findTensorAttribute(Evaluator &evaluator, const Object &object,
                                                 StringRef name) {
  const auto *tensor = object.getIf<Tensor>();
  llvm::ArrayRef<int64_t> shape = tensor ? tensor->shape() : llvm::ArrayRef<int64_t>();
  if (name == "type" && !shape.empty())
    return Aggregate{Kind::BlockType, {tensor->type, Object::ofShape(shape)}};
  if (name == "dtype" || name == "type")
    return tensor ? tensor->type : getLiteralType(object);
  if (name == "shape")
    return Object::ofShape(shape);
  if (name == "numel")
    return mlir::ShapedType::getNumElements(shape);
  if (name == "T")
    return evaluator.call(kLanguage, "trans", {object});
  return findMethod("tl.tensor", name, object);
}

static std::optional<Object> findWindowAttribute(const Object &object, StringRef name) {
  Window window = *Window::of(object);
  DType element = window.base.type.pointee();
  if (name == "block_shape")
    return Object::ofShape(window.blockShape);
  if (name == "shape" || name == "strides")
    return Object::ofTuple(name == "shape" ? window.extents : window.strides);
  if (name == "dtype" || name == "type")
    return window.isDescriptor ? element : window.base.type;
  if (name == "block_type")
    return Aggregate{Kind::BlockType, {element, Object::ofShape(window.blockShape)}};
  return findMethod(window.isDescriptor ? kDescriptorMethods : kLanguage, name, object);
}

/// The type of a tuple or a record is a tuple of types. A compile-time value other than a number
/// stands for its own type.
static Object getTypeOf(Evaluator &evaluator, const Object &object) {
  if (object.is<Tensor>() || object.isNumber() || Window::of(object))
    return getAttribute(evaluator, object, "type");
  if (!object.getItems() && !object.getItems(Kind::Record))
    return object;
  Aggregate types{Kind::Tuple, {}, object.getIf<Aggregate>()->fields};
  for (const Object &item : object.getIf<Aggregate>()->items)
    types.items.push_back(getTypeOf(evaluator, item));
  return types;
}

static std::optional<Object> findAnyAttribute(Evaluator &evaluator, const Object &object,
                                              StringRef name) {
  if (const auto *module = object.getHost<LibraryName>())
    return findMember(module->path, name);
  if (const auto *module = object.getHost<Namespace>())
    return lookUp(*module, name);
  if (const auto *tuple = object.getIf<Aggregate>())
    for (auto [field, item] : llvm::zip(tuple->fields, tuple->items))
      if (field == name)
        return item.is<Unbound>() ? std::nullopt : std::optional(item);
  if (name == "type" && !object.is<Tensor>() && !object.isNumber() && !Window::of(object))
    return getTypeOf(evaluator, object);
  if (object.getItems(Kind::Record))
    return findRecordMember(object, name);
  if (const auto *builtin = object.getIf<const Builtin *>(); builtin && name != "value")
    return findMember((*builtin)->name, name);
  if (const auto *slice = object.getItems(Kind::Slice))
    for (auto [part, item] : llvm::zip(std::array{"start", "stop", "step"}, *slice))
      if (name == part)
        return item;
  // A constexpr is not wrapped, so it is its own `.value`.
  if (name == "value" && !object.is<Tensor>())
    return object;
  if (object.is<Tensor>() || object.isNumber())
    return findTensorAttribute(evaluator, object, name);
  if (const auto *type = object.getIf<DType>())
    return findTypeAttribute(*type, name);
  if (object.getItems(Kind::BlockType))
    return findBlockTypeAttribute(evaluator, object, name);
  if (Window::of(object))
    return findWindowAttribute(object, name);
  if (object.getItems() && (name == "values" || name == "types"))
    return object;
  if (object.getItems() || object.getItems(Kind::Dictionary))
    return findMethod(object.getItems() ? kTupleMethods : kDictionaryMethods, name, object);
  return object.is<std::string>() ? findMethod(kStringMethods, name, object) : std::nullopt;
}

std::optional<Object> findAttribute(Evaluator &evaluator, const Object &object, StringRef name) {
  std::optional<Object> value = findAnyAttribute(evaluator, object, name);
  return value && value->getHost<UnusableObject>() ? std::nullopt : value;
}

static std::vector<std::string> listAttributes(const Object &object) {
  if (const auto *module = object.getHost<LibraryName>())
    return listMembers(module->path);
  if (const auto *module = object.getHost<Namespace>())
    return module->names();
  if (const auto *tuple = object.getIf<Aggregate>())
    return tuple->fields;
  if (object.is<DType>())
    return listMembers(kTypeMethods);
  std::vector<std::string> names;
  if (object.is<Tensor>()) {
    names = {"dtype", "shape", "numel", "to"};
    llvm::append_range(names, listMembers(kLanguage));
  }
  return names;
}

Object getAttribute(Evaluator &evaluator, const Object &object, StringRef name) {
  std::optional<Object> value = findAnyAttribute(evaluator, object, name);
  if (!value && object.getHost<LibraryName>())
    reject("'{0}.{1}' is not among the names that Ridge supports{2}", object.str(), name,
           suggestName(name, listAttributes(object)));
  if (!value)
    reject("{0} has no attribute '{1}'{2}", object.describe(), name,
           suggestName(name, listAttributes(object)));
  if (value->getHost<UnusableObject>())
    requireUsable(*value, (object.is<Constant::Object>() ? object.str() : "") + "." + name.str());
  return std::move(*value);
}

} // namespace ridge::frontend
