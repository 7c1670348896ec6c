#include "lib/frontend/evaluator/Object.h"

#include "dialect/ridge/Ops.h"
#include "lib/frontend/JitFunction.h"
#include "lib/frontend/Limits.h"
#include "lib/frontend/builtins/Builtin.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

namespace ridge::frontend {

using Kind = Aggregate::Kind;

DType DType::pointee() const {
  DType type = *this;
  type.isPointer = type.isConst = false;
  return type;
}

DType DType::pointer() const {
  DType type = *this;
  type.isPointer = true;
  return type;
}

std::string DType::str() const {
  if (isPointer)
    return (isConst ? "const_pointer<" : "pointer<") + pointee().str() + ">";
  if (bias)
    return (element == ElementType::F8E4M3 ? "fp8e4b" : "fp8e5b") + std::to_string(bias);
  return isFloat() ? ridge::toString(element).str() : languageName(element);
}

std::optional<DType> DType::ofInteger(int64_t bits, bool isSigned) {
  for (DType type : allElementTypes())
    if (type.isInteger() && type.bits() == bits && (type.isSigned() == isSigned || bits == 1))
      return type;
  return std::nullopt;
}

llvm::ArrayRef<int64_t> Tensor::shape() const { return getShape(ir.getType()); }

bool Aggregate::operator==(const Aggregate &) const = default;

bool Object::operator==(const Object &other) const {
  if (const auto *a = getIf<double>(), *b = other.getIf<double>(); a && b)
    return std::bit_cast<uint64_t>(*a) == std::bit_cast<uint64_t>(*b);
  if (const auto *a = getHost<LibraryName>(), *b = other.getHost<LibraryName>(); a && b)
    return a->path == b->path;
  return value == other.value;
}

static size_t countItems(const std::vector<Object> &items) {
  size_t count = items.size();
  for (const Object &item : items)
    if (const auto *aggregate = item.getIf<Aggregate>())
      count += countItems(aggregate->items);
  return count;
}

Object Object::ofTuple(std::vector<Object> items) {
  if (countItems(items) > kMaxTupleItems)
    reject("a tuple can have at most {0} items", kMaxTupleItems);
  return Aggregate{Kind::Tuple, std::move(items)};
}

Object Object::ofString(std::string text) {
  if (text.size() > kMaxStringBytes)
    reject("a string can have at most {0} bytes", kMaxStringBytes);
  return text;
}

Object Object::ofShape(llvm::ArrayRef<int64_t> shape) {
  return ofTuple({shape.begin(), shape.end()});
}

std::optional<Integer> Object::getInteger() const {
  if (const bool *flag = getIf<bool>())
    return *flag;
  const Integer *number = getIf<Integer>();
  return number ? std::optional(*number) : std::nullopt;
}

std::optional<double> Object::getReal() const {
  if (std::optional<Integer> number = getInteger())
    return static_cast<double>(*number);
  const double *number = getIf<double>();
  return number ? std::optional(*number) : std::nullopt;
}

const std::vector<Object> *Object::getItems(Kind kind) const {
  const auto *aggregate = getIf<Aggregate>();
  return aggregate && aggregate->kind == kind ? &aggregate->items : nullptr;
}

size_t Object::countHeapBytes() const {
  if (const auto *text = getIf<std::string>())
    return text->size();
  size_t bytes = 0;
  if (const auto *aggregate = getIf<Aggregate>())
    for (const Object &item : aggregate->items)
      bytes += sizeof item + item.countHeapBytes();
  return bytes;
}

void Object::collectTensors(llvm::SmallVectorImpl<Tensor *> &tensors) {
  if (auto *tensor = getIf<Tensor>())
    tensors.push_back(tensor);
  else if (auto *aggregate = getIf<Aggregate>())
    for (Object &item : aggregate->items)
      item.collectTensors(tensors);
}

bool Object::hasSameTypeAs(const Object &other) const {
  if (const auto *a = getIf<Tensor>(), *b = other.getIf<Tensor>(); a && b)
    return a->type == b->type && a->shape() == b->shape();
  if (const auto *a = getIf<Aggregate>(), *b = other.getIf<Aggregate>(); a && b)
    return a->kind == b->kind && a->fields == b->fields &&
           std::ranges::equal(a->items, b->items, &Object::hasSameTypeAs);
  return *this == other;
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

std::string toString(llvm::ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

std::string toString(Integer value) {
  const uint64_t words[] = {static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)};
  return llvm::toString(llvm::APInt(128, words), 10, /*Signed=*/true);
}

namespace {
struct Speller {
  std::string operator()(Constant::None) const { return "None"; }
  std::string operator()(bool value) const { return Constant{value}.str(); }
  std::string operator()(Integer value) const { return toString(value); }
  std::string operator()(double value) const { return Constant{value}.str(); }
  std::string operator()(const std::string &value) const { return value; }
  std::string operator()(DType type) const { return type.str(); }
  std::string operator()(const Builtin *builtin) const { return builtin->name; }
  std::string operator()(const Constant::Object &host) const { return host->describe(); }
  std::string operator()(Unbound) const { return "nothing"; }

  std::string operator()(const Tensor &tensor) const {
    return tensor.type.str() + (tensor.rank() ? toString(tensor.shape()) : "");
  }

  std::string operator()(const Aggregate &aggregate) const {
    static constexpr std::array kNames = {"",       "dict",          "aggregate",    "",
                                          "slice",  "range",         "static_range", "block_type",
                                          "method", "block_pointer", "descriptor"};
    if (aggregate.kind == Kind::Text) {
      std::string text;
      for (const Object &piece : aggregate.items)
        text += (piece.getItems() ? piece.getItems()->front() : piece).str();
      return text;
    }
    auto items =
        llvm::map_to_vector(aggregate.items, [](const Object &item) { return item.str(); });
    for (auto [item, field] : llvm::zip(items, aggregate.fields))
      item.insert(0, field + "=");
    return llvm::formatv("{0}({1}{2})", kNames[static_cast<size_t>(aggregate.kind)],
                         llvm::join(items, ", "), items.size() == 1 ? "," : "");
  }
};
} // namespace

std::string Object::str() const { return std::visit(Speller{}, value); }

std::string Object::describe() const {
  if (const auto *tensor = getIf<Tensor>()) {
    bool startsWithVowelSound = llvm::StringRef("fi").contains(str()[0]);
    return (startsWithVowelSound ? "an " : "a ") + str() + (tensor->rank() ? " tile" : " scalar");
  }
  if (is<std::string>())
    return "the string '" + str() + "'";
  if (const auto *record = getItems(Kind::Record))
    return "an instance of " + record->back().str();
  if (getItems(Kind::BlockPointer))
    return "a block pointer";
  if (getItems(Kind::Descriptor))
    return "a tensor descriptor";
  if (const auto *method = getItems(Kind::Method))
    return "the method " + method->front().str();
  return (isNumber()    ? "the constant "
          : is<DType>() ? "the type "
          : getItems()  ? "the tuple "
                        : "") +
         str();
}

//===----------------------------------------------------------------------===//
// Objects that must be known while compiling
//===----------------------------------------------------------------------===//

/// Follows `value` back to its sources, to tell how it could be made a constant.
static std::string suggestConstant(mlir::Value value) {
  llvm::SetVector<mlir::Value> sources;
  sources.insert(value);
  llvm::SmallVector<std::string> parameters;
  for (size_t i = 0; i < sources.size(); ++i) {
    mlir::Value source = sources[i];
    mlir::Operation *op = source.getDefiningOp();
    auto name = mlir::dyn_cast<mlir::NameLoc>(source.getLoc());
    if (op && mlir::isa<mlir::arith::ArithDialect>(op->getDialect()))
      sources.insert_range(op->getOperands());
    else if (!op && name && source.getParentBlock()->isEntryBlock() &&
             mlir::isa<mlir::func::FuncOp>(source.getParentBlock()->getParentOp()))
      parameters.push_back("'" + name.getName().str() + "'");
    else
      return "";
  }
  if (parameters.empty())
    return "; '=' makes a run-time value, so assign it and what it is made from as "
           "'name: tl.constexpr = ...'";
  return llvm::formatv("; annotate the parameter{0} {1} with tl.constexpr",
                       parameters.size() > 1 ? "s" : "", llvm::join(parameters, " and "));
}

Object requireConstant(const Object &object, const llvm::Twine &role) {
  if (const auto *items = object.getItems()) {
    std::vector<Object> constants;
    for (const Object &item : *items)
      constants.push_back(requireConstant(item, role));
    return Object::ofTuple(std::move(constants));
  }
  const auto *tensor = object.getIf<Tensor>();
  if (!tensor)
    return object;
  if (tensor->rank() > 0)
    reject("{0} must be known at compile time, but it is {1}", role.str(), object.describe());
  if (llvm::APInt bits; mlir::matchPattern(tensor->ir, mlir::m_ConstantInt(&bits))) {
    if (tensor->type == ElementType::I1)
      return bits.getBoolValue();
    return tensor->type.isSigned() ? Object(bits.getSExtValue()) : Object(bits.getZExtValue());
  }
  if (llvm::APFloat real(0.0); mlir::matchPattern(tensor->ir, mlir::m_ConstantFloat(&real)))
    return real.convertToDouble();
  auto name = mlir::dyn_cast<mlir::NameLoc>(tensor->ir.getLoc());
  reject("{0} must be known at compile time, but {1} is a run-time {2}{3}", role.str(),
         name ? "'" + name.getName().str() + "'" : "it", tensor->type.str(),
         suggestConstant(tensor->ir));
}

int64_t requireInteger(const Object &object, const llvm::Twine &role) {
  std::optional<Integer> number = requireConstant(object, role).getInteger();
  if (!number)
    reject("{0} must be an integer, not {1}", role.str(), object.describe());
  if (*number != static_cast<int64_t>(*number))
    reject("{0} is too large: {1}", role.str(), object.str());
  return *number;
}

bool requireTruth(const Object &object, const llvm::Twine &role) {
  for (Kind kind : {Kind::Tuple, Kind::Dictionary})
    if (const auto *items = object.getItems(kind))
      return !items->empty();
  if (const auto *record = object.getItems(Kind::Record))
    for (llvm::StringRef method : {"__bool__", "__len__"})
      if (record->back().getHost<Namespace>()->lookup(method))
        reject("{0} cannot be {1}; call its {2}", role.str(), object.describe(), method);
  Object constant = requireConstant(object, role);
  if (const auto *text = constant.getIf<std::string>())
    return !text->empty();
  return !constant.isNone() && constant.getReal() != 0.0;
}

} // namespace ridge::frontend
