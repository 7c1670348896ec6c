#include "autotune/roofline/StridedSet.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

void mark(std::set<int64_t> &bytes, int64_t start, int64_t run,
          llvm::ArrayRef<StridedSet::Axis> axes) {
  if (axes.empty()) {
    for (int64_t i = 0; i < run; ++i)
      bytes.insert(start + i);
    return;
  }
  for (int64_t i = 0; i < axes.front().count; ++i)
    mark(bytes, start + i * axes.front().stride, run, axes.drop_front());
}

TEST(StridedSet, UnionMatchesEnumeration) {
  std::mt19937 random(1);
  auto draw = [&](int min, int max) { return std::uniform_int_distribution(min, max)(random); };
  for (int trial = 0; trial < 2000; ++trial) {
    std::set<int64_t> bytes;
    std::vector<StridedSet> sets;
    for (int remaining = draw(1, 4); remaining > 0; --remaining) {
      int64_t start = draw(-50, 200), run = draw(1, 9);
      llvm::SmallVector<StridedSet::Axis> axes(draw(0, 3));
      for (StridedSet::Axis &axis : axes)
        axis = {trial % 2 ? draw(-40, 40) : 3 << draw(0, 5), draw(1, 7)};
      mark(bytes, start, run, axes);
      sets.push_back(*StridedSet::of(start, run, axes));
    }
    Count count = measureUnion(sets);
    ASSERT_EQ(count.low, bytes.size()) << trial;
    ASSERT_EQ(count.high, bytes.size()) << trial;
  }
}

TEST(StridedSet, HugeBoxesAreExact) {
  constexpr int64_t kSide = 1'000'000;
  auto box = [&](int64_t top, int64_t left) {
    return *StridedSet::of(top * 4 * kSide + left, kSide, {{4 * kSide, kSide}});
  };
  Count count = measureUnion({box(0, 0), box(kSide / 2, kSide / 2)});
  EXPECT_TRUE(count.isExact());
  EXPECT_EQ(count.low, 1.75 * kSide * kSide);
}

TEST(StridedSet, UnrelatedStridesGiveARangeAroundTheTruth) {
  // Multiples of two primes meet once in their product.
  Count count = measureUnion(
      {*StridedSet::of(0, 1, {{1009, 1013'000}}), *StridedSet::of(0, 1, {{1013, 1009'000}})});
  double truth = 1013'000 + 1009'000 - 1000;
  EXPECT_LE(count.low, truth);
  EXPECT_GE(count.high, truth);
  EXPECT_NEAR(count.expected, truth, 0.01 * truth);
}

} // namespace
} // namespace ridge::autotune
