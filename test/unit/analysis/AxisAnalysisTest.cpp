#include "lib/analysis/AxisAnalysis.h"
#include "test/unit/analysis/RandomIndices.h"

#include <gtest/gtest.h>

namespace ridge::test {
namespace {

testing::AssertionResult holds(const AxisFacts &facts, const KnownTile &tile, unsigned axis) {
  int step = axis == 0 ? RandomIndices::kColumns : 1;
  for (auto [i, element] : llvm::enumerate(tile.elements)) {
    int64_t position = axis == 0 ? i / RandomIndices::kColumns : i % RandomIndices::kColumns;
    if (position % facts.contiguity == 0 ? element % facts.divisibility != 0
                                         : element != tile.elements[i - step] + 1)
      return testing::AssertionFailure()
             << "no run of " << facts.contiguity << " from a multiple of " << facts.divisibility
             << " at " << i;
    if (position % facts.constancy != 0 && element != tile.elements[i - step])
      return testing::AssertionFailure() << "not constant over " << facts.constancy << " at " << i;
  }
  return testing::AssertionSuccess();
}

TEST(AxisAnalysis, EveryClaimAboutRandomIndicesIsTrue) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  int contiguousResults = 0;
  for (unsigned seed = 0; seed < 4000; ++seed) {
    RandomIndices generator(context, seed);
    KnownTile result = generator.index(1 + seed % 4);
    generator.mask(2);
    AxisAnalysis analysis(generator.function());
    contiguousResults += analysis.get(result.value, 1).contiguity > 1;
    for (const KnownTile &tile : generator.tiles()) {
      for (unsigned axis : {0, 1})
        ASSERT_TRUE(holds(analysis.get(tile.value, axis), tile, axis))
            << "seed " << seed << ", axis " << axis << ", "
            << tile.value.getDefiningOp()->getName().getStringRef().str();
      if (analysis.get(tile.value).isNonNegative) {
        ASSERT_GE(std::ranges::min(tile.elements), 0) << "seed " << seed;
      }
    }
  }
  // An analysis that claims nothing would pass all of the above.
  EXPECT_GT(contiguousResults, 200);
}

} // namespace
} // namespace ridge::test
