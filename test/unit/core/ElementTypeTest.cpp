#include "lib/core/ElementType.h"

#include <gtest/gtest.h>

namespace ridge {
namespace {

using enum ElementType;

TEST(ElementType, FloatsRoundToNearestEven) {
  EXPECT_EQ(encode(2049, F16), 0x6800U);
  EXPECT_EQ(encode(2051, F16), 0x6802U);
  EXPECT_EQ(encode(-1.5, BF16), 0xBFC0U);
  EXPECT_EQ(decode(0x7E, F8E4M3), 448);
  EXPECT_EQ(decode(0x7B, F8E5M2), 57344);
}

TEST(ElementType, IntegersKeepTheirSign) {
  EXPECT_EQ(encode(-2.9, I8), 0xFEU);
  EXPECT_EQ(decode(0xFE, I8), -2);
  EXPECT_EQ(decode(0xFE, U8), 254);
}

} // namespace
} // namespace ridge
