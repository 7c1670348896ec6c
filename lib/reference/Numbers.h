// What the bits of a lane mean.

#pragma once

#include "lib/core/ElementType.h"

#include "mlir/IR/Types.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

namespace ridge::reference {

/// The width of a scalar or of a tile's elements. Pointers and indices have 64 bits.
unsigned getLaneWidth(mlir::Type type);

/// The size of what a pointer, a tile of pointers or a view points to. Unlike `getAccessedType`,
/// it makes no type, so threads can share a context.
unsigned getPointeeBytes(mlir::Type address);

/// An integer, read both ways, since MLIR leaves the sign to the op.
struct Integer {
  Integer(uint64_t bits, unsigned width)
      : u(bits), s(llvm::SignExtend64(bits, width)), width(width) {}

  uint64_t u;
  int64_t s;
  unsigned width;
};

/// Converts between one float type and `double`, in which the interpreter computes. A `double` has
/// more than twice the precision of the narrower types, so +, -, *, / and sqrt round correctly.
class FloatFormat {
public:
  /// For a float or a tile of floats. Throws `Error` for a type that kernels do not have.
  explicit FloatFormat(mlir::Type type);
  explicit FloatFormat(ElementType type);

  double decode(uint64_t bits) const {
    if (type == ElementType::F32)
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return type == ElementType::F64 ? std::bit_cast<double>(bits) : decodeNarrow(bits);
  }
  /// For types of up to 16 bits.
  float decodeNarrow(uint16_t bits) const { return values[bits]; }

  /// Rounds to nearest even. The 8-bit types saturate at their largest finite value.
  uint64_t encode(double value) const {
    if (type == ElementType::F32)
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    return type == ElementType::F64 ? std::bit_cast<uint64_t>(value) : encodeNarrow(value);
  }

  /// The integer of this sign and magnitude, rounded once.
  uint64_t encodeInteger(bool isNegative, uint64_t magnitude) const;

  ElementType type;

private:
  uint64_t encodeNarrow(double value) const;

  /// For types of up to 16 bits, the value of every bit pattern.
  const float *values = nullptr;
};

} // namespace ridge::reference
