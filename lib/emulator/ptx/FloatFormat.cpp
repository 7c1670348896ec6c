#include "lib/emulator/ptx/FloatFormat.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ridge::emulator {

static int biasOf(const FloatFormat &format) { return (1 << (format.exponentBits - 1)) - 1; }

double FloatFormat::decode(uint64_t bits) const {
  if (fractionBits == kDouble.fractionBits)
    return std::bit_cast<double>(bits);
  uint64_t magnitude = bits & canonicalNan();
  double sign = bits & signBit() ? -1 : 1;
  if (magnitude > largestFinite())
    return hasInfinity && magnitude == largestFinite() + 1 ? sign * INFINITY : NAN;

  int biased = std::max<int>(magnitude >> fractionBits, 1);
  auto significand = static_cast<int64_t>(magnitude - (uint64_t(biased - 1) << fractionBits));
  uint64_t unit = biased - biasOf(*this) - fractionBits + biasOf(kDouble);
  return sign * significand * std::bit_cast<double>(unit << kDouble.fractionBits);
}

uint64_t FloatFormat::encode(double value, Rounding rounding, bool saturate) const {
  if (std::isnan(value))
    return canonicalNan();
  if (std::isinf(value))
    return (value < 0 ? signBit() : 0) | (largestFinite() + !saturate);

  uint64_t magnitude = std::bit_cast<uint64_t>(value) & kDouble.canonicalNan();
  int biased = std::max<int>(magnitude >> kDouble.fractionBits, 1);
  return encodeScaled(std::signbit(value),
                      magnitude - (uint64_t(biased - 1) << kDouble.fractionBits),
                      biased - biasOf(kDouble) - kDouble.fractionBits, rounding, saturate);
}

static bool truncates(Rounding rounding, bool isNegative) {
  return rounding == Rounding::TowardZero ||
         rounding == (isNegative ? Rounding::Up : Rounding::Down);
}

/// Rounds `magnitude / 2^shift` to an integer.
static uint64_t shiftAndRound(uint64_t magnitude, unsigned shift, Rounding rounding,
                              bool isNegative) {
  uint64_t kept = shift < 64 ? magnitude >> shift : 0;
  bool half = shift <= 64 && (magnitude >> (shift - 1) & 1);
  bool sticky = magnitude & llvm::maskTrailingOnes<uint64_t>(std::min(shift - 1, 64u));
  if (rounding == Rounding::NearestEven)
    return kept + (half && (sticky || (kept & 1)));
  if (rounding == Rounding::NearestAway)
    return kept + half;
  return kept + ((half || sticky) && !truncates(rounding, isNegative));
}

uint64_t FloatFormat::encodeScaled(bool isNegative, uint64_t magnitude, int exponent,
                                   Rounding rounding, bool saturate) const {
  uint64_t sign = isNegative ? signBit() : 0;
  if (magnitude == 0)
    return sign;
  int biased = std::max<int>(std::bit_width(magnitude) - 1 + exponent + biasOf(*this), 1);
  int shift = biased - biasOf(*this) - static_cast<int>(fractionBits) - exponent;
  uint64_t significand =
      shift > 0 ? shiftAndRound(magnitude, shift, rounding, isNegative) : magnitude << -shift;

  // The leading bit, or a carry out of it, adds itself to the exponent field.
  uint64_t bits = (uint64_t(biased - 1) << fractionBits) + significand;
  if (bits > largestFinite())
    bits = largestFinite() + !(saturate || truncates(rounding, isNegative));
  return sign | bits;
}

} // namespace ridge::emulator
