// Whatever the input, the front end gives verified IR or a diagnostic about the user's file.

#include "test/unit/frontend/Compile.h"

#include <fstream>
#include <random>

namespace ridge::frontend::tests {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

template <typename Range>
std::string pick(std::mt19937 &random, const Range &choices) {
  return std::data(choices)[random() % std::size(choices)];
}

/// Returns whether it compiled.
bool expectCleanOutcome(const std::string &message, const std::string &source) {
  if (!message.empty() && message != "no kernels") {
    EXPECT_THAT(message, AllOf(StartsWith("k.py:"), Not(HasSubstr("internal error")))) << source;
  }
  return message.empty();
}

constexpr const char *kOperands[] = {"x",
                                     "i",
                                     "n",
                                     "p",
                                     "p + i",
                                     "i < n",
                                     "n > 0",
                                     "0",
                                     "1",
                                     "-1",
                                     "2",
                                     "16",
                                     "2**63",
                                     "0.5",
                                     "True",
                                     "None",
                                     "'nan'",
                                     "()",
                                     "(16,)",
                                     "(1, 0)",
                                     "(4, 4)",
                                     "(x, i)",
                                     "(n, n)",
                                     "tl.float16",
                                     "tl.int1",
                                     "tl.uint8",
                                     "tl.float8e5",
                                     "p.dtype",
                                     "x.type",
                                     "x.to(tl.float8e4nv)",
                                     "x.to(tl.bfloat16)",
                                     "x.to(tl.float64)",
                                     "i.to(tl.uint64)",
                                     "i.to(tl.int8)",
                                     "x.reshape(4, 4)",
                                     "i.reshape(8, 2)",
                                     "x[None, :]",
                                     "n[None]",
                                     "p.to(tl.pointer_type(tl.int1))",
                                     "tl.maximum",
                                     "tl",
                                     "range(n)",
                                     "tl.make_block_ptr(p, (n,), (1,), (0,), (16,), (0,))",
                                     "tl.make_tensor_descriptor(p, (n,), (1,), (16,))"};

TEST(Robustness, EveryFunctionWithArbitraryArguments) {
  std::mt19937 random(1);
  int compiled = 0;
  for (auto [path, prefix] : {std::pair{"triton.language", "tl."},
                              {"math", "math."},
                              {"", ""},
                              {"triton.language.extra.libdevice", "libdevice."}})
    for (const std::string &name : listLibrary(path))
      for (int trial = 0; trial < 40 && name != "static_print"; ++trial) {
        std::string call = prefix + name + "(";
        for (unsigned count = 1 + random() % 3; count > 0; --count)
          call += pick(random, kOperands) + ", ";
        call += ")";
        compiled += expectCleanOutcome(diagnose(call), call);
      }
  EXPECT_GT(compiled, 200);
}

TEST(Robustness, EveryConstructWithArbitraryOperands) {
  constexpr const char *kForms[] = {"a + b",
                                    "a - b",
                                    "a * b",
                                    "a / b",
                                    "a // b",
                                    "a % b",
                                    "a ** b",
                                    "a << b",
                                    "a >> b",
                                    "a & b",
                                    "a < b",
                                    "a == b",
                                    "a in b",
                                    "a and b",
                                    "-a, ~b",
                                    "not a",
                                    "a[b]",
                                    "a.to(b)",
                                    "a if n else b",
                                    "if a: b",
                                    "if n: a = b\na",
                                    "for k in range(a, n, b): k + 1",
                                    "for k in a: b",
                                    "for k in range(n): a = b\na",
                                    "while n > 0: a, b = b, a",
                                    "tl.store(p + i, a, b)",
                                    "if n:\n a = b\n if n > 1: return\na",
                                    "tl.where(i < n, a, b)",
                                    "tl.atomic_max(a, b)"};
  std::mt19937 random(2);
  int compiled = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    auto define = [&](const char *name) {
      return name + std::string(random() % 2 ? " = " : ": tl.constexpr = ") +
             pick(random, kOperands) + "\n";
    };
    std::string statements = define("a");
    statements += define("b");
    statements += pick(random, kForms);
    compiled += expectCleanOutcome(diagnose(statements), statements);
  }
  EXPECT_GT(compiled, 500);
}

TEST(Robustness, DamagedSource) {
  std::ifstream stream("test/lit/frontend/control-flow.py");
  const std::string original(std::istreambuf_iterator<char>(stream), {});
  ASSERT_EQ(diagnoseFile(original, "*fp32,i32"), "");
  constexpr const char *kPieces[] = {"",       "",  "(",    "]",     ":",    ",",    "\n",
                                     "\n    ", " ", "'",    "f'{",   "\\",   "*",    "=",
                                     ".",      "@", " if ", " for ", "def ", "\xff", "else:"};
  std::mt19937 random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = original;
    size_t start = random() % text.size(), length = trial % 8 ? random() % 6 : text.size();
    text.replace(start, length, pick(random, kPieces));
    expectCleanOutcome(diagnoseFile(text, "*fp32,i32"), text);
  }
}

} // namespace
} // namespace ridge::frontend::tests
