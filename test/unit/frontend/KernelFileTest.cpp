#include "lib/frontend/KernelFile.h"
#include "test/unit/frontend/Compile.h"

namespace ridge::frontend::tests {
namespace {

std::vector<std::string> getKernelNames(const std::string &text) {
  std::vector<std::string> names;
  for (const auto &kernel : parseKernelFile(text, "k.py"))
    names.push_back(kernel->name());
  return names;
}

TEST(KernelFile, SkipsWhatItDoesNotUnderstand) {
  std::string text = R"py(
"""A docstring with
@triton.jit
def not_a_kernel(): pass
"""
from __future__ import annotations
from . import sibling
import numpy as np, triton
z = 3j; table = {"a": [1, 2], **{}}
label = f"{table["a"]!r:>{10}} {{ {z:'^9}"
class Holder(Base, metaclass=Meta):
    @triton.jit
    def method(self): pass
async def serve[T](x: T, /, *args, **kwargs):
    async with x as y: await y
match z:
    case {"k": v} if v: print(v)
for a, (b, c) in things: print(a)
else: pass
with open("f") as f: data = f.read()

@triton.autotune(configs=[triton.Config({"B": b}) for b in (1, 2)], key=["n"])
@triton.heuristics({"E": lambda args: args["n"] % 2 == 0})
@triton.jit(do_not_specialize=["n"])
def first(n): pass

def second(n): pass
second = triton.heuristics({})(triton.jit(second))
if __name__ == "__main__":
    main()
)py";
  EXPECT_THAT(getKernelNames(text), testing::ElementsAre("first", "second"));
}

TEST(KernelFile, TellsKernelsFromTheirHelpers) {
  auto entries = findEntryPoints(parseKernelFile(R"(
from triton import jit
@jit
def first(old): pass
@jit
def add(a, b): return a + b
plus = add
@jit
def first(x): x.reduce(0, plus)
@jit
def second(n): second(n - 1)
)",
                                                 "k.py"));
  ASSERT_EQ(entries.size(), 2u);
  EXPECT_EQ(entries[0]->parameters().at(0).name, "x");
  EXPECT_EQ(entries[1]->name(), "second");
}

TEST(KernelFile, FollowsEveryFormOfImport) {
  for (std::string imports : {
           "import triton as t\njit = t.jit\nexp = t.language.exp",
           "import ridge.language\nfrom ridge import jit\nexp = ridge.language.math.exp",
           "from triton import (jit, language as L,)\nexp = L.extra.cuda.libdevice.exp",
           "from library.compat import tl, triton\njit, exp = triton.jit, tl.exp",
           "from ..compat import tl as L, triton as T\njit, exp = T.jit, L.exp",
           "from triton.runtime.jit import jit\nfrom triton.language import *",
           "try:\n from triton import jit\n from triton.language import exp\n"
           "except ImportError:\n jit = exp = None",
           "from triton import jit\nif version() > 3:\n from triton.language.extra.libdevice "
           "import exp\nelse:\n from triton.language.math import exp",
       })
    EXPECT_EQ(diagnoseFile(imports + "\n@jit\ndef k(x): exp(x)\n", "fp32"), "") << imports;
}

TEST(KernelFile, TakesAnyLayoutOfText) {
  std::string text = "\xEF\xBB\xBFimport triton\r\n\f\r\n@triton.jit\r\ndef größe(α,\r\n  β):\r\n"
                     "\tγ = α + \\\r\n β; δ = γ\r\n  # comment\r\n\r\n\tif δ: ε";
  EXPECT_THAT(diagnoseFile(text, "i32,i32"), says("k.py:10:9: error: 'ε' is not defined"));
}

TEST(KernelFile, EvaluatesConstantGlobals) {
  std::string globals = "A = tl.constexpr(4)\nB: tl.constexpr = A.value * 2\nB += 1\n"
                        "C, (D, E) = 'c', (tl.float16, math.log(1))\n"
                        "if B == 9:\n F = 1\nelif unknown():\n F = 2\nelse:\n F = 3\n";
  EXPECT_EQ(diagnose("assert (B, C, D, E, F) == (9, 'c', tl.float16, 0, 1)", globals), "");
}

TEST(KernelFile, NeverGuessesAGlobal) {
  for (const char *globals :
       {"G = 1\nif unknown(): G = 2\n", "G = 1\nfor k in ks: G += 1\n",
        "try:\n import z\n G = 1\nexcept ImportError:\n G = 2\n", "G = 1\nfor G in ks: pass\n",
        "G = 1\nG = 1j\n", "if unknown(): G = tl.exp\nelse: G = tl.log\n"})
    EXPECT_THAT(diagnose("G", globals), says("cannot use 'G'")) << globals;
}

TEST(KernelFile, ReadsParameters) {
  auto kernels = parseKernelFile(
      std::string(kImports) +
          "Const = tl.constexpr\n@triton.jit\n"
          "def k(a: Unknown, b: tl.int64, c: 'tl.constexpr', *, d: Const = -2) -> None: ...",
      "k.py");
  const std::vector<Parameter> &parameters = kernels.at(0)->parameters();
  ASSERT_EQ(parameters.size(), 4u);
  EXPECT_FALSE(parameters[0].isConstexpr || parameters[0].annotatedType ||
               parameters[0].defaultValue);
  EXPECT_EQ(parameters[1].annotatedType, ElementType::I64);
  EXPECT_TRUE(parameters[2].isConstexpr && parameters[3].isConstexpr);
  EXPECT_EQ(parameters[3].defaultValue, Constant{int64_t(-2)});
}

TEST(KernelFile, ReportsAFileThatCannotBeRead) {
  for (const char *path : {"test/errors/missing.py", "test/errors"})
    EXPECT_THAT([&] { readKernelFile(path); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("cannot read the file")));
}

TEST(Fingerprint, CoversCalleesAndGlobalsAndNothingElse) {
  auto digest = [](const char *scale, const char *step, const char *rest = "") {
    std::string text =
        llvm::formatv("{0}SCALE = {1}\n{3}\n@triton.jit\n"
                      "def helper(v, d): return helper(v, d - 1) {2} SCALE if d else v\n"
                      "@triton.jit\ndef k(x):\n y = helper(x, 2)\n y\n",
                      kImports, scale, step, rest);
    return parseKernelFile(text, "k.py").back()->fingerprint();
  };
  EXPECT_EQ(digest("2", "*"), digest("2", "*", "x = y = UNUSED = 1\n\n"));
  EXPECT_NE(digest("2", "*"), digest("2.0", "*"));
  EXPECT_NE(digest("2", "*"), digest("2", "+"));
}

} // namespace
} // namespace ridge::frontend::tests
