#include "dialect/layout/BitMatrix.h"

#include <gtest/gtest.h>

namespace ridge::layout {
namespace {

constexpr int kMatrixTrials = 200;

BitMatrix makeRandomMatrix(std::mt19937 &random, Bits inputs, Bits outputs) {
  return BitMatrix::of(inputs, [&](Bits) { return random() % outputs; });
}

std::set<Bits> listImages(const BitMatrix &matrix) {
  std::set<Bits> images;
  for (Bits input = 0; input < matrix.size(); ++input)
    images.insert(matrix.apply(input));
  return images;
}

TEST(Bits, ExtractAndDeposit) {
  EXPECT_EQ(extractBits(0b1001, 0b1010), 0b10U);
  EXPECT_EQ(depositBits(0b10, 0b1010), 0b1000U);
  EXPECT_EQ(depositBits(0b111, 0b1010), 0b1010U);
  EXPECT_EQ(extractBits(0b110101, ~Bits{0b100}), 0b11001U);
  EXPECT_EQ(splitBits(0b1010), (llvm::SmallVector<Bits, 8>{2, 8}));
}

TEST(BitMatrix, AppliesByXor) {
  BitMatrix matrix = {1, 2, 5};
  for (auto [input, image] : llvm::enumerate(std::array<Bits, 8>{0, 1, 2, 3, 5, 4, 7, 6}))
    EXPECT_EQ(matrix.apply(input), image);
  EXPECT_EQ(matrix.support(), 7U);
}

TEST(BitMatrix, ComposingIsApplyingInTurn) {
  std::mt19937 random(1);
  for (int trial = 0; trial < kMatrixTrials; ++trial) {
    BitMatrix inner = makeRandomMatrix(random, 16, 64), outer = makeRandomMatrix(random, 64, 32);
    for (Bits input = 0; input < inner.size(); ++input)
      ASSERT_EQ(outer.compose(inner).apply(input), outer.apply(inner.apply(input)));
  }
}

TEST(BitMatrix, RankAndSolveAgreeWithEnumeration) {
  std::mt19937 random(2);
  for (int trial = 0; trial < kMatrixTrials; ++trial) {
    BitMatrix matrix = makeRandomMatrix(random, 1 << (trial % 7), 32);
    std::set<Bits> images = listImages(matrix);
    ASSERT_EQ(size_t{1} << matrix.rank(), images.size());
    for (Bits image = 0; image < 32; ++image) {
      std::optional<Bits> input = matrix.solve(image);
      ASSERT_EQ(input.has_value(), images.contains(image));
      ASSERT_TRUE(!input || matrix.apply(*input) == image);
    }
  }
}

TEST(BitMatrix, InverseUndoes) {
  std::mt19937 random(3);
  for (int found = 0; found < kMatrixTrials;) {
    BitMatrix matrix = makeRandomMatrix(random, 128, 128);
    if (listImages(matrix).size() < matrix.size())
      continue;
    ++found;
    ASSERT_EQ(matrix.inverse().compose(matrix), BitMatrix::identity(128));
  }
}

} // namespace
} // namespace ridge::layout
