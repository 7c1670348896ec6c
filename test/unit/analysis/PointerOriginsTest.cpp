#include "lib/compiler/KernelModule.h"
#include "lib/frontend/syntax/Literals.h"

#include <gmock/gmock.h>

namespace ridge {
namespace {

std::vector<std::string> getWritten(const std::string &body) {
  auto kernel = frontend::parseKernelFile("import triton\nimport triton.language as tl\n"
                                          "@triton.jit\ndef kernel(a, b, c, n):\n" +
                                              body,
                                          "kernel.py");
  KernelModule module(*kernel.front(), parseSignature("*i64,*i64,*i64,i32"));
  std::vector<std::string> names;
  for (const KernelParameter &parameter : module.parameters())
    if (parameter.isWritten)
      names.push_back(parameter.name);
  return names;
}

using testing::ElementsAre;

TEST(PointerOrigins, FollowsLoopsAndBranches) {
  EXPECT_THAT(getWritten("  p = a + tl.arange(0, 4)\n"
                         "  for _ in range(n):\n"
                         "    tl.store(p, tl.load(c))\n"
                         "    p += 4\n"),
              ElementsAre("a"));
  EXPECT_THAT(getWritten("  p = a\n"
                         "  while n > 0:\n"
                         "    n -= 1\n"
                         "    if n == 3:\n"
                         "      p = c + tl.load(b)\n"
                         "  tl.atomic_add(p, 1)\n"),
              ElementsAre("a", "c"));
}

TEST(PointerOrigins, PointerFromAnIntegerMayBeAny) {
  EXPECT_THAT(getWritten("  tl.store(tl.load(a).to(tl.pointer_type(tl.int64)), 1)\n"),
              ElementsAre("a", "b", "c"));
}

} // namespace
} // namespace ridge
