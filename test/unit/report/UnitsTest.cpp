#include "autotune/report/Units.h"

#include <gtest/gtest.h>

namespace ridge::report {
namespace {

TEST(Units, KeepThreeDigitsAcrossAPrefix) {
  EXPECT_EQ(formatSeconds(0.0061), "6.10 ms");
  EXPECT_EQ(formatSeconds(0.00099996), "1.00 ms");
  EXPECT_EQ(formatSeconds(7200), "7200 s");
  EXPECT_EQ(formatQuantity(989.4e12, "FLOP/s"), "989 TFLOP/s");
  EXPECT_EQ(formatQuantity(0, "B"), "0 B");
  EXPECT_EQ(formatNumber(1.0 / 6), "0.167");
}

TEST(Units, AreReadWithDecimalPrefixes) {
  EXPECT_EQ(parseQuantity("100T"), 1e14);
  EXPECT_EQ(parseQuantity("2.5e3 k"), 2.5e6);
  EXPECT_EQ(parseQuantity("900 GB/s", "B/s"), 9e11);
  EXPECT_EQ(parseQuantity("100TFLOPS", "FLOP/s"), 1e14);
  EXPECT_EQ(parseQuantity("1GiB", "B"), std::nullopt);
  for (const char *text : {"", "7B", "T", "-1", "nan", "1e400", "1TT", "fast"})
    EXPECT_EQ(parseQuantity(text), std::nullopt) << text;
}

TEST(Units, TimesTakeSmallPrefixes) {
  EXPECT_EQ(parseSeconds("5us"), 5e-6);
  EXPECT_EQ(parseSeconds("0.5 ms"), 5e-4);
  EXPECT_EQ(parseSeconds("0"), 0);
  EXPECT_EQ(parseSeconds("soon"), std::nullopt);
}

} // namespace
} // namespace ridge::report
