#pragma once

#include "lib/core/ElementType.h"

#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace ridge {

/// A compile-time value that only the front end looks into: a jit function, a module.
class HostObject {
public:
  virtual ~HostObject() = default;
  /// How messages name the object.
  virtual std::string describe() const = 0;
};

/// A Python value known at compile time: a constexpr argument, a global or a tuned knob.
struct Constant {
  using None = std::monostate;
  using Tuple = std::vector<Constant>;
  using Object = std::shared_ptr<const HostObject>;

  /// `uint64_t` holds only the integers that `int64_t` cannot.
  std::variant<None, bool, int64_t, uint64_t, double, std::string, ElementType, Tuple, Object>
      value;

  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(&value);
  }

  /// The value as Python would spell it: `None`, `True`, `0.5`, `'relu'`, `tl.float16`, `(1, 2)`.
  std::string str() const;

  bool operator==(const Constant &) const = default;
};

/// The name of a type in `triton.language`: "float16", "int1".
std::string languageName(ElementType type);

/// Reads one word: a number, `None`, `True`, `False`, or a type such as `tl.float16` or `fp16`.
/// `parseLiteral` in the front end also reads strings and tuples.
std::optional<Constant> parseConstant(llvm::StringRef text);

/// Splits at the commas that are outside quotes and brackets, and trims the pieces.
std::vector<llvm::StringRef> splitAtCommas(llvm::StringRef text);

} // namespace ridge
