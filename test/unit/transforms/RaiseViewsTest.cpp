#include "lib/analysis/AxisAnalysis.h"
#include "lib/reference/Interpreter.h"
#include "lib/transforms/Passes.h"
#include "lib/transforms/RunPasses.h"
#include "test/unit/analysis/RandomIndices.h"

#include <gtest/gtest.h>

namespace ridge::test {
namespace {

using namespace mlir;

constexpr int kElements = RandomIndices::kRows * RandomIndices::kColumns;
/// The kernel's pointer aims at the middle of twice this many elements.
constexpr int kReach = 1 << 14;

/// Writes `p[kReach + i] = load(p + index, mask)[i]`, and returns whether that stays in reach.
bool buildCopy(RandomIndices &generator, const KnownTile &index, const KnownTile &mask) {
  ImplicitLocOpBuilder &builder = generator.getBuilder();
  Value base = generator.function().getArgument(0);
  auto addresses = [&](Value offsets) {
    Value bases =
        SplatOp::create(builder, withElementType(offsets.getType(), base.getType()), base);
    return AddPtrOp::create(builder, bases, offsets);
  };
  auto flat = RankedTensorType::get({kElements}, builder.getI32Type());
  Value loaded = LoadOp::create(builder, addresses(index.value), mask.value, Value());
  Value targets = arith::AddIOp::create(
      builder, ArangeOp::create(builder, flat),
      arith::ConstantOp::create(builder, DenseElementsAttr::get(flat, kReach)));
  StoreOp::create(builder, addresses(targets), ReshapeOp::create(builder, flat, loaded), Value());
  return llvm::all_of(index.elements, [](int32_t offset) { return std::abs(offset) < kReach; });
}

void expectTrueRuns(AccessRuns runs, const KnownTile &index, const KnownTile &mask) {
  for (int i = 0; i < kElements; ++i) {
    if (i % runs.contiguous != 0) {
      ASSERT_EQ(index.elements[i], index.elements[i - 1] + 1);
    }
    if (i % runs.aligned == 0) {
      ASSERT_EQ(index.elements[i] % runs.aligned, 0);
    }
    if (i % runs.uniformlyMasked != 0) {
      ASSERT_EQ(mask.elements[i], mask.elements[i - 1]);
    }
  }
}

TEST(RaiseViews, RandomAccessesKeepTheirAddressesAndMasks) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::vector<int32_t> memory(2 * kReach + kElements);
  std::iota(memory.begin(), memory.end(), 1);
  std::vector<Argument> arguments = {
      Argument::ofBuffer(reinterpret_cast<uint64_t>(memory.data()), memory.size() * 4)};
  arguments[0].bits += kReach * sizeof(int32_t);
  for (int32_t scalar : RandomIndices::kScalars)
    arguments.push_back({static_cast<uint32_t>(scalar)});

  int fullyRaised = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    RandomIndices generator(context, seed);
    KnownTile index = generator.index(seed % 4), mask = generator.mask(seed % 3);
    if (!buildCopy(generator, index, mask))
      continue;
    runPasses(generator.module(),
              [](OpPassManager &passes) { buildOptimisationPipeline(passes, {}); });
    reference::runProgram(generator.function(), {.arguments = arguments}, 0);
    for (int i = 0; i < kElements; ++i)
      ASSERT_EQ(memory[2 * kReach + i], mask.elements[i] ? kReach + index.elements[i] + 1 : 0);

    AxisAnalysis analysis(generator.function());
    for (LoadOp load : generator.function().getOps<LoadOp>()) {
      Access access = *Access::of(load);
      fullyRaised += access.isView() && !access.offsets && !access.mask;
      ASSERT_NO_FATAL_FAILURE(expectTrueRuns(analysis.getRuns(access, 1), index, mask));
    }
  }
  EXPECT_GT(fullyRaised, 100);
}

} // namespace
} // namespace ridge::test
