#pragma once

#include "autotune/job/Config.h"
#include "lib/core/Error.h"

namespace ridge::tuner {

/// A formula in a workload, such as `cdiv(M, BLOCK_M) if M > 0 else 1`. The syntax is a part of
/// Python's, and so is the meaning, but that an integer which overflows 64 bits is an error. A
/// formula has no loops and can reach nothing but the names that it is given.
struct Formula {
  enum class Kind : uint8_t { Literal, Name, Tuple, Call, Operator };

  Kind kind = Kind::Literal;
  SourceLocation location;
  /// The name, the function or the operator. Indexing is "[]", and the conditional is "if", with
  /// the condition as its first operand.
  std::string text;
  Constant literal;
  std::vector<Formula> operands;

  /// `start` is the place of the first character. Throws `Error`.
  static Formula parse(llvm::StringRef source, SourceLocation start);

  /// These throw `Error`, pointing at the part that is at fault.
  Constant evaluate(const Config &names) const;
  bool evaluateCondition(const Config &names) const;
  int64_t evaluateInteger(const Config &names) const;
  double evaluateNumber(const Config &names) const;
  /// The items of a tuple; any other value counts as a tuple of one.
  Constant::Tuple evaluateList(const Config &names) const;
  /// A list of integers, of which none may be negative. `what` names one in messages.
  std::vector<int64_t> evaluateExtents(const Config &names, llvm::StringRef what) const;
  ElementType evaluateType(const Config &names) const;

  /// The names that it uses, each once.
  std::vector<std::string> getNames() const;

  /// A spelling in prefix form, which is the same for formulas that differ only in layout.
  std::string str() const;

  /// An error that points here.
  Error error(const std::string &message) const;
};

/// What a buffer's name stands for in a formula. Shape and strides are in elements.
class BufferLayout final : public HostObject {
public:
  std::string describe() const override { return "the buffer " + name; }
  size_t bytes() const { return span * byteWidth(type); }

  std::string name;
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape, strides;
  /// The number of elements from the first to the last, gaps included.
  int64_t span = 0;
};

/// Null if `value` is not a buffer.
const BufferLayout *asBuffer(const Constant &value);

} // namespace ridge::tuner
