// The values that the evaluator computes with. A `Tensor` stands for a value in the IR; everything
// else is known while compiling.

#pragma once

#include "lib/core/Constant.h"
#include "lib/frontend/evaluator/Rejection.h"

#include "mlir/IR/Value.h"

namespace ridge::frontend {

struct Builtin;
class Object;

/// Compile-time integers. They are wide enough for expressions such as `2**64 - 1`, and an
/// overflow is an error.
__extension__ using Integer = __int128;
using Shape = llvm::SmallVector<int64_t, 4>;

/// The type of a tensor's elements: a number, or a pointer to one.
struct DType {
  DType(ElementType element, bool isPointer = false) : element(element), isPointer(isPointer) {}

  bool isFloat() const { return !isPointer && ridge::isFloat(element); }
  bool isFloat8() const { return isFloat() && bits() == 8; }
  /// Includes `int1`, which is unsigned.
  bool isInteger() const { return !isPointer && !ridge::isFloat(element); }
  bool isSigned() const { return !isPointer && isSignedInteger(element); }
  bool isUnsigned() const { return isInteger() && !isSigned(); }
  unsigned bits() const { return isPointer ? 64 : bitWidth(element); }
  DType pointee() const;
  DType pointer() const;
  /// As Triton prints it: "fp16", "int32", "pointer<fp16>".
  std::string str() const;

  static std::optional<DType> ofInteger(int64_t bits, bool isSigned);

  bool operator==(const DType &) const = default;

  ElementType element;
  bool isPointer;
  /// Whether this is a pointer that may only be read through.
  bool isConst = false;
  /// Nonzero for the 8-bit floats that differ from `element` in the bias of their exponent, such as
  /// `float8e4b15`. The IR holds their bits as `element`.
  uint8_t bias = 0;
};

/// A scalar or a tile that exists at run time. MLIR's integers have no sign, so the type is here.
struct Tensor {
  llvm::ArrayRef<int64_t> shape() const;
  size_t rank() const { return shape().size(); }
  bool operator==(const Tensor &) const = default;

  mlir::Value ir;
  DType type;
};

/// A fixed group of objects. Control flow carries the tensors in it one by one.
struct Aggregate {
  /// Each kind lists its items.
  enum class Kind : uint8_t {
    Tuple,        // any
    Dictionary,   // a tuple of key and value for each entry
    Record,       // an instance of an `@aggregate` class: its fields, then the class
    Text,         // an f-string with tensors: strings, and tuples of a tensor and its format
    Slice,        // start, stop, step
    Range,        // start, stop, step, number of stages
    StaticRange,  // start, stop, step, None
    BlockType,    // element type, shape
    Method,       // function, its first argument
    BlockPointer, // see builtins/Windows.h
    Descriptor,   // likewise
  };

  bool operator==(const Aggregate &) const;

  Kind kind;
  std::vector<Object> items;
  /// The names of the items of a named tuple or a record.
  std::vector<std::string> fields;
};

/// What a variable holds while it has no value.
struct Unbound {
  enum class Reason : uint8_t {
    NotAssigned,
    AssignedInLoop,
    AssignedInOneBranch,
    DiffersBetweenBranches,
    LoopCounter,
    /// On a path that has returned, and so will never read the variable.
    Irrelevant,
  };

  bool operator==(const Unbound &) const = default;

  Reason reason = Reason::NotAssigned;
  /// The line of the loop or the `if`.
  unsigned line = 0;
};

class Object {
public:
  using Variant = std::variant<Constant::None, bool, Integer, double, std::string, DType, Tensor,
                               Aggregate, const Builtin *, Constant::Object, Unbound>;

  /// `None`.
  Object() = default;
  template <typename T>
    requires(std::is_constructible_v<Variant, T> && !std::is_integral_v<std::decay_t<T>>)
  Object(T &&value) : value(std::forward<T>(value)) {}
  template <std::integral T>
  Object(T number) : value(std::conditional_t<std::is_same_v<T, bool>, bool, Integer>(number)) {}

  /// Rejects a tuple or a string that is too large.
  static Object ofTuple(std::vector<Object> items);
  static Object ofString(std::string text);
  static Object ofShape(llvm::ArrayRef<int64_t> shape);

  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(&value);
  }
  template <typename T>
  T *getIf() {
    return std::get_if<T>(&value);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(value);
  }
  template <typename T>
  const T *getHost() const {
    const auto *host = getIf<Constant::Object>();
    return host ? dynamic_cast<const T *>(host->get()) : nullptr;
  }

  bool isNone() const { return is<Constant::None>(); }
  /// A compile-time bool, integer or float.
  bool isNumber() const { return is<bool>() || is<Integer>() || is<double>(); }
  /// A compile-time bool or integer.
  std::optional<Integer> getInteger() const;
  /// Any compile-time number.
  std::optional<double> getReal() const;
  /// The items, if this is an aggregate of that kind.
  const std::vector<Object> *getItems(Aggregate::Kind kind = Aggregate::Kind::Tuple) const;

  /// About what a copy allocates.
  size_t countHeapBytes() const;

  /// The tensors inside, in a fixed order.
  void collectTensors(llvm::SmallVectorImpl<Tensor *> &tensors);

  /// Whether the two differ in nothing but the values of the tensors inside.
  bool hasSameTypeAs(const Object &other) const;

  /// As Python's `str` gives it; a tensor shows its type: "fp32[16, 64]".
  std::string str() const;
  /// For messages: "an fp32[16, 64] tile", "the string 'relu'".
  std::string describe() const;

  /// The same kind of object with the same contents; unlike in Python, 1 is not 1.0, and
  /// NaN equals itself.
  bool operator==(const Object &other) const;

  Variant value;
};

/// "[16, 64]"
std::string toString(llvm::ArrayRef<int64_t> shape);
std::string toString(Integer value);

//===----------------------------------------------------------------------===//
// Objects that must be known while compiling. `role` names one in the rejection.
//===----------------------------------------------------------------------===//

/// `half = BLOCK // 2` makes a run-time scalar, but one whose value is plain to see. This returns
/// such a value, and any object without tensors as it is.
Object requireConstant(const Object &object, const llvm::Twine &role);
int64_t requireInteger(const Object &object, const llvm::Twine &role);
/// Python's idea of truth.
bool requireTruth(const Object &object, const llvm::Twine &role);

} // namespace ridge::frontend
