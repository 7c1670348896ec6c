#include "lib/compiler/KernelModule.h"
#include "lib/frontend/syntax/Literals.h"

#include <gmock/gmock.h>

namespace ridge {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr char kSquare[] = R"(
import triton
import triton.language as tl

@triton.jit
def square(x):
    pointers = x + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tile = tl.load(pointers)
    tl.store(pointers, tl.dot(tile, tile))
)";

TEST(KernelModule, OptimisesWithTheOptionsThatItWasMadeWith) {
  auto kernel = frontend::parseKernelFile(kSquare, "square.py").back();
  CompileOptions withoutViews = {.disabled = {"views"}};
  KernelModule module(*kernel, parseSignature("*fp32"), withoutViews);
  module.optimise();
  EXPECT_THAT(module.emit(withoutViews, Stage::Optimised), Not(HasSubstr("ridge.view")));
}

TEST(KernelModule, HeedsOtherOptionsOnceItIsOptimised) {
  auto kernel = frontend::parseKernelFile(kSquare, "square.py").back();
  KernelModule module(*kernel, parseSignature("*fp32"));
  module.optimise();
  auto emit = [&](const CompileOptions &options) { return module.emit(options, Stage::Optimised); };
  EXPECT_THAT(emit({.disabled = {"views"}}), Not(HasSubstr("ridge.view")));
  EXPECT_THAT(emit({.defaultsToTF32 = false}), Not(HasSubstr("tf32")));
  EXPECT_THAT(emit({}), testing::AllOf(HasSubstr("ridge.view"), HasSubstr("tf32")));
}

} // namespace
} // namespace ridge
