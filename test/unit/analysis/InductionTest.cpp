#include "lib/analysis/Induction.h"

#include "lib/compiler/KernelModule.h"
#include "lib/frontend/syntax/Literals.h"

#include <gtest/gtest.h>

namespace ridge {
namespace {

/// How the last value that the loop `for i in range(0, n, 4)` stores evolves. `x` starts at 0.
std::string describe(const std::string &value, const std::string &update = "x += 3") {
  auto kernel = frontend::parseKernelFile("import triton\nimport triton.language as tl\n"
                                          "@triton.jit\ndef kernel(out, n):\n"
                                          "  x = 0\n"
                                          "  for i in range(0, n, 4):\n"
                                          "    tl.store(out, " +
                                              value + ")\n    " + update + "\n",
                                          "kernel.py");
  KernelModule module(*kernel.front(), parseSignature("*i32,i32"));
  StoreOp store;
  module.function().walk([&](StoreOp op) { store = op; });
  InductionAnalysis induction(store->getParentOfType<mlir::scf::ForOp>());
  if (std::optional<ScaledSymbol> step = induction.getStep(store.getValue()))
    return "step " + std::to_string(step->factor) + (step->symbol ? "n" : "");
  return induction.classify(store.getValue()) == Evolution::Affine ? "affine" : "irregular";
}

TEST(Induction, FindsTheStepsOfAffineValues) {
  EXPECT_EQ(describe("n * n"), "step 0");
  EXPECT_EQ(describe("n - 2 * i"), "step -8");
  EXPECT_EQ(describe("x * n"), "step 3n");
  EXPECT_EQ(describe("x", "x -= n"), "step -1n");
}

TEST(Induction, KnowsValuesToBeAffineWhoseStepHasNoSimpleForm) {
  EXPECT_EQ(describe("i + x"), "affine");
  EXPECT_EQ(describe("i * n * n"), "affine");
  EXPECT_EQ(describe("x", "x = 1 + (x + n)"), "affine");
}

TEST(Induction, TakesNothingElseForAffine) {
  for (const char *value : {"i * x", "i % n", "i + tl.load(out)", "i.to(tl.int8).to(tl.int32)"})
    EXPECT_EQ(describe(value), "irregular") << value;
  for (const char *update : {"x += i", "x += x", "x = n - x", "x *= 2"})
    EXPECT_EQ(describe("x", update), "irregular") << update;
}

} // namespace
} // namespace ridge
