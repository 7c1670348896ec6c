#pragma once

#include "lib/emulator/ptx/FloatFormat.h"

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace ridge::emulator {

/// A type as PTX spells it after a dot: `b32`, `s8`, `f16x2`.
struct Type {
  enum class Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float };

  llvm::StringRef name;
  Kind kind = Kind::Bits;
  /// Of the whole value, when it is a packed pair.
  unsigned bits = 0;
  const FloatFormat *format = nullptr;
  /// 2 for a packed pair.
  unsigned count = 1;

  static std::optional<Type> parse(llvm::StringRef name);

  unsigned bytes() const { return bits / 8; }
  unsigned elementBits() const { return bits / count; }
  bool isFloat() const { return kind == Kind::Float; }
  bool isSigned() const { return kind == Kind::Signed; }
  bool isInteger() const { return kind != Kind::Float && kind != Kind::Predicate; }

  /// The low `bits` of `value`, extended to 64 bits as the type's sign requires.
  uint64_t extend(uint64_t value) const {
    unsigned unused = 64 - bits;
    return isSigned() ? static_cast<int64_t>(value << unused) >> unused : value << unused >> unused;
  }
};

enum class Space : uint8_t { Generic, Register, Global, Constant, Shared, Local, Parameter };

/// Reads `global`, `shared::cta` and the like.
std::optional<Space> parseSpace(llvm::StringRef name);

} // namespace ridge::emulator
