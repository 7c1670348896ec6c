#pragma once

#include <cstdint>

namespace ridge::emulator {

/// `NearestAway` breaks ties away from zero.
enum class Rounding : uint8_t { NearestEven, TowardZero, Down, Up, NearestAway };

/// A binary floating-point format, with conversions that round once in any direction.
struct FloatFormat {
  unsigned exponentBits;
  unsigned fractionBits;
  /// Without infinities the top exponent holds ordinary numbers, and only all ones is NaN.
  bool hasInfinity = true;
  bool hasNan = true;

  uint64_t signBit() const { return uint64_t{1} << (exponentBits + fractionBits); }
  /// The NaN that PTX instructions produce.
  uint64_t canonicalNan() const { return signBit() - 1; }
  uint64_t largestFinite() const {
    return hasInfinity ? signBit() - (uint64_t{1} << fractionBits) - 1 : signBit() - 1 - hasNan;
  }
  /// Replaces a subnormal by the zero of its sign.
  uint64_t flush(uint64_t bits) const {
    return (bits & canonicalNan()) >> fractionBits ? bits : bits & signBit();
  }

  /// Ignores the bits above the sign.
  double decode(uint64_t bits) const;
  /// With `saturate`, whatever is too large, infinity included, gives the largest finite value.
  uint64_t encode(double value, Rounding rounding = Rounding::NearestEven,
                  bool saturate = false) const;
  /// Encodes `magnitude * 2^exponent`.
  uint64_t encodeScaled(bool isNegative, uint64_t magnitude, int exponent, Rounding rounding,
                        bool saturate = false) const;
};

inline constexpr FloatFormat kE2M1{2, 1, false, false}, kE4M3{4, 3, false}, kE5M2{5, 2},
    kHalf{5, 10}, kBFloat{8, 7}, kTensorFloat{8, 10}, kSingle{8, 23}, kDouble{11, 52};

/// A tf32 value lies in the upper bits of its register.
inline constexpr unsigned kTensorFloatShift = kSingle.fractionBits - kTensorFloat.fractionBits;

} // namespace ridge::emulator
