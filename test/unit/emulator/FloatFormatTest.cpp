#include "lib/emulator/ptx/FloatFormat.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <random>

namespace ridge::emulator {
namespace {

using llvm::APFloat;

const std::pair<FloatFormat, const llvm::fltSemantics &> kFormats[] = {
    {kE4M3, APFloat::Float8E4M3FN()}, {kE5M2, APFloat::Float8E5M2()},
    {kHalf, APFloat::IEEEhalf()},     {kBFloat, APFloat::BFloat()},
    {kSingle, APFloat::IEEEsingle()}, {kDouble, APFloat::IEEEdouble()}};

constexpr std::pair<Rounding, llvm::RoundingMode> kRoundings[] = {
    {Rounding::NearestEven, APFloat::rmNearestTiesToEven},
    {Rounding::NearestAway, APFloat::rmNearestTiesToAway},
    {Rounding::TowardZero, APFloat::rmTowardZero},
    {Rounding::Down, APFloat::rmTowardNegative},
    {Rounding::Up, APFloat::rmTowardPositive}};

TEST(FloatFormat, DecodesAsLlvmDoes) {
  std::mt19937_64 random(1);
  for (const auto &[format, semantics] : kFormats) {
    for (int i = 0; i < 20000; ++i) {
      uint64_t bits = random() & (2 * format.signBit() - 1);
      double expected = APFloat(semantics, llvm::APInt(APFloat::getSizeInBits(semantics), bits))
                            .convertToDouble();
      if (std::isnan(expected))
        ASSERT_TRUE(std::isnan(format.decode(bits))) << bits;
      else
        ASSERT_EQ(std::bit_cast<uint64_t>(format.decode(bits)), std::bit_cast<uint64_t>(expected));
    }
  }
}

TEST(FloatFormat, RoundsAsLlvmDoes) {
  std::mt19937_64 random(2);
  for (const auto &[format, semantics] : kFormats) {
    int range = (1 << (format.exponentBits - 1)) + format.fractionBits + 4;
    for (auto [rounding, mode] : kRoundings) {
      for (int i = 0; i < 5000; ++i) {
        // Short significands make ties common.
        double value = std::ldexp(static_cast<int64_t>(random()) >> random() % 64, -63);
        value = std::scalbn(value, static_cast<int>(random() % (2 * range)) - range -
                                       std::ilogb(value ? value : 1));
        if (!format.hasInfinity && std::abs(value) > format.decode(format.largestFinite()))
          continue;
        APFloat expected(value);
        bool isInexact = false;
        expected.convert(semantics, mode, &isInexact);
        ASSERT_EQ(format.encode(value, rounding), expected.bitcastToAPInt().getZExtValue())
            << value;
      }
    }
  }
}

TEST(FloatFormat, SaturatesOnRequest) {
  EXPECT_EQ(kE4M3.decode(kE4M3.encode(1e9, Rounding::NearestEven, true)), 448);
  EXPECT_EQ(kE5M2.decode(kE5M2.encode(-INFINITY, Rounding::NearestEven, true)), -57344);
  EXPECT_TRUE(std::isnan(kE4M3.decode(kE4M3.encode(NAN, Rounding::NearestEven, true))));
}

} // namespace
} // namespace ridge::emulator
