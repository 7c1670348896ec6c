#pragma once

#include "lib/core/Constant.h"

namespace ridge {

/// What the compiler may assume about one argument of a kernel.
struct ArgumentSpec {
  enum class Kind : uint8_t { Pointer, Scalar, Constant };

  /// Addresses (in bytes) and integers are specialised on being a multiple of this.
  static constexpr int kSpecialisedMultiple = 16;

  Kind kind = Kind::Constant;
  /// The scalar's type, or the type pointed to.
  ElementType type = ElementType::I32;
  bool isMultipleOf16 = false;
  Constant constant;

  /// The specs of actual arguments, specialised as in Triton: an integer equal to 1 becomes a
  /// constant, and multiples of 16 are marked.
  static ArgumentSpec ofPointer(ElementType pointee, uint64_t address, bool specialise = true);
  static ArgumentSpec ofInteger(int64_t value, bool specialise = true);
  static ArgumentSpec ofScalar(ElementType type) { return {Kind::Scalar, type}; }
  static ArgumentSpec ofConstant(Constant value);

  /// Constants are compiled in; every other argument is passed at launch.
  bool isPassedAtLaunch() const { return kind != Kind::Constant; }

  /// The entry in a signature's text: `*fp16:16`, `i32`, `128`.
  std::string str() const;

  bool operator==(const ArgumentSpec &) const = default;
};

/// One entry for each parameter of a kernel, constexprs included.
using Signature = std::vector<ArgumentSpec>;

/// The form that `parseSignature` reads.
std::string toString(const Signature &signature);

} // namespace ridge
