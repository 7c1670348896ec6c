#include "autotune/workloads/InitialData.h"
#include "autotune/workloads/Problem.h"
#include "test/unit/search/Helpers.h"

namespace ridge::tuner {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string evaluate(llvm::StringRef formula) {
  Config names = Config::parse("n=1000,lambda=3,dtype=fp16,mode=relu,übergröße=7");
  return spell(Formula::parse(formula, {"w.toml", 1, 1}).evaluate(names));
}

TEST(Formula, MeansWhatItDoesInPython) {
  for (auto [formula, value] : std::initializer_list<std::pair<const char *, const char *>>{
           {"1 + 2 * 3 - 4", "3"},
           {"-7 // 2", "-4"},
           {"-7 % 3", "2"},
           {"7 % -3", "-2"},
           {"7 / 2", "3.5"},
           {"1 // 0.1", "9.0"},
           {"1 < n // 100 < 11", "True"},
           {"lambda * 2 if True else None", "6"},
           {"dtype == tl.float16", "True"},
           {"-2 ** 2", "-4"},
           {"2 ** 3 ** 2", "512"},
           {"2 ** -1", "0.5"},
           {"1 << 4 + 1 | 3 & 6", "34"},
           {"1e-3 * n", "1.0"},
           {"1 < n <= 1000 < 999", "False"},
           {"not n == 3 and 5", "5"},
           {"0 or n", "1000"},
           {"übergröße+1", "8"},
           {"1 // 0 if n < 0 else 2 if n < 1 else 3", "3"},
           {"dtype in (fp16, bf16)", "True"},
           {"dtype == 'fp16' and mode != 'gelu'", "True"},
           {"(1, n, 3)[-2]", "1000"},
           {"(n,)", "(1000,)"},
           {"triton.cdiv(n, 64)", "16"},
           {"next_power_of_2(n) + next_power_of_2(1024) + next_power_of_2(0)", "2049"},
           {"powers_of_2(3, 16)", "(4, 8, 16)"},
           {"max(1, min(n, 7, 9)) * sizeof(dtype)", "14"},
           {"int(sqrt(n))", "31"}})
    EXPECT_EQ(evaluate(formula), value) << formula;
}

TEST(Formula, PointsAtItsMistakes) {
  for (auto [formula, message] : std::initializer_list<std::pair<std::string, const char *>>{
           {"n // (n - n)", "1:3: error: division by zero"},
           {"2 + dtyp", "1:5: error: unknown name 'dtyp'; did you mean 'dtype'?"},
           {"cdvi(n, 2)", "1:1: error: unknown function 'cdvi'"},
           {"cdiv(n)", "cdiv takes 2 arguments, not 1"},
           {"cdiv(n, 0.5)", "1:9: error: expected an integer, but this is 0.5"},
           {"n ** n", "does not fit in 64 bits"},
           {"(-9223372036854775807 - 1) // -1", "does not fit in 64 bits"},
           {"(1, 2)[2]", "index 2 is out of range"},
           {"(n", "1:1: error: '(' is never closed"},
           {"n n", "1:3: error: unexpected 'n'"},
           {"'open", "1:1: error: this string is never closed"},
           {"", "expected a value"},
           {"n[1:]", "1:3: error: a formula cannot use this"},
           {"n << 54", "does not fit in 64 bits"},
           {std::string(400, '(') + std::string(400, ')'), "nested more than 200 levels deep"}})
    EXPECT_THAT(errorOf([&] { evaluate(formula); }), HasSubstr(message)) << formula;
}

constexpr char kKernel[] = R"(
import triton
import triton.language as tl

@triton.jit
def scale(out, x, step, n, factor, BLOCK: tl.constexpr, NEGATE: tl.constexpr = False):
    pass
)";

constexpr char kWorkload[] = R"toml(format = 1
grid = ["cdiv(n, BLOCK)"]
requires = ["n >= 0", "BLOCK <= 512"]
[problem]
n = 100
factor = 0.5
[arguments]
x = { type = "fp16", shape = ["n", 3], strides = [1, "n + 4"] }
out = "x"
step = "stride(x, 0)"
[space]
BLOCK = [32, 64, 1024]
[space.gpu]
num_warps = [1, 2]
constraints = ["BLOCK >= 32 * num_warps"]
default = { BLOCK = 64 }
)toml";

Problem makeProblem(llvm::StringRef workload, llvm::StringRef sizes = "", bool isGpu = false) {
  return {frontend::parseKernelFile(kKernel, "k.py").front(), Workload::parse(workload, "w.toml"),
          Config::parse(sizes), isGpu};
}

std::vector<std::string> spellAll(const std::vector<Config> &configs) {
  auto spelt = llvm::map_range(configs, std::mem_fn(&Config::str));
  return {spelt.begin(), spelt.end()};
}

TEST(Workload, HasASpaceForEachKindOfDevice) {
  EXPECT_THAT(spellAll(makeProblem(kWorkload).enumerateSpace()),
              ElementsAre("BLOCK=32", "BLOCK=64", "BLOCK=1024"));
  Problem gpu = makeProblem(kWorkload, "", true);
  EXPECT_THAT(spellAll(gpu.enumerateSpace()),
              ElementsAre("BLOCK=32,num_warps=1", "BLOCK=64,num_warps=1", "BLOCK=64,num_warps=2",
                          "BLOCK=1024,num_warps=1", "BLOCK=1024,num_warps=2"));
  EXPECT_EQ(gpu.getDefaultConfig().str(), "BLOCK=64,num_warps=1");
  EXPECT_EQ(gpu.complete(Config::parse("NEGATE=True")).str(), "BLOCK=64,NEGATE=True");
}

TEST(Workload, BindsArgumentsAsALaunchFromPythonWould) {
  Call call = makeProblem(kWorkload, "n=160,factor=2").bind(Config::parse("BLOCK=64")).call;
  EXPECT_EQ(toString(call.signature), "*fp16:16,*fp16:16,1,i32:16,fp32,64,False");
  EXPECT_THAT(call.grid.size, ElementsAre(3, 1, 1));
  ASSERT_EQ(call.arguments.size(), 4u);
  EXPECT_EQ(call.arguments[0].bits, call.arguments[1].bits);
  EXPECT_EQ(call.arguments[1].end - call.arguments[1].begin, (159 + 2 * 164 + 1) * 2u);
  EXPECT_EQ(call.arguments[2].bits, 160u);
  EXPECT_EQ(call.arguments[3].bits, 0x40000000u);
}

TEST(Workload, ABufferExistsOnceForEachValueOfItsKnobs) {
  std::string text = kWorkload;
  text.replace(text.find("\"n\", 3"), 3, "\"BLOCK\"");
  Problem problem = makeProblem(text, "", true);
  auto getBuffer = [&](const char *config) {
    return problem.bind(Config::parse(config)).call.arguments[0];
  };
  Argument small = getBuffer("BLOCK=32"), large = getBuffer("BLOCK=64,num_warps=1");
  EXPECT_EQ(large.end - large.begin, small.end - small.begin + 32 * 2);
  EXPECT_GE(large.begin, small.end);
  EXPECT_EQ(getBuffer("BLOCK=64,num_warps=2").begin, large.begin);
}

TEST(Workload, ARequirementRulesOutAConfigurationOrTheProblem) {
  EXPECT_EQ(makeProblem(kWorkload).bind(Config::parse("BLOCK=1024")).defect,
            "needs BLOCK <= 512, but BLOCK=1024");
  EXPECT_THAT(errorOf([] { makeProblem(kWorkload, "n=-1"); }),
              HasSubstr("w.toml:3:16: error: the problem needs n >= 0, but n=-1"));
}

TEST(Workload, NamesThePlaceAndCauseOfAMistake) {
  for (auto [right, wrong, message] : std::initializer_list<std::array<const char *, 3>>{
           {"format = 1", "format = 2", "1:10: error: this version of Ridge reads only"},
           {"format = 1", "", "starts with 'format = 1'"},
           {"[arguments]", "[argumnets]", "7:2: error: unknown key 'argumnets'"},
           {"shape", "shap", "did you mean 'shape'?"},
           {"step =", "stepp =", "10:1: error: scale has no parameter 'stepp'"},
           {"step = \"stride(x, 0)\"", "", "nothing gives a value to the parameter 'step'"},
           {"\"fp16\"", "\"fp17\"", "8:15: error: unknown name 'fp17'"},
           {"[1, \"n + 4\"]", "[1]", "expected 2 strides"},
           {"\"n\", 3", "\"n\", -3", "8:36: error: a size cannot be negative"},
           {"\"n\", 3", "\"n - 2 * BLOCK\", 3", "a size cannot be negative, but this is -28"},
           {"\"n\", 3", "\"2 ** 60\", 3", "would not fit in any memory"},
           {"BLOCK = [", "BLOK = [", "did you mean 'BLOCK'?"},
           {"num_warps = [", "num_wraps = [", "14:1: error: 'num_wraps' is no parameter"},
           {"factor =", "NEGAET = true\nfactor =", "'NEGAET'; did you mean 'NEGATE'?"},
           {"[space]", "[space]\nrequires = []", "'requires' belongs above the first table"},
           {"[32, 64, 1024]", "[]", "BLOCK has no values"},
           {"cdiv(n, BLOCK)", "n / BLOCK", "expected an integer, but this is 3.125"},
           {"n = 100", "n = ", "5:5: error: not valid TOML"},
           {"[problem]", "[=", "not valid TOML"}}) {
    std::string text = kWorkload;
    text.replace(text.find(right), std::strlen(right), wrong);
    EXPECT_THAT(errorOf([&] {
                  Problem problem = makeProblem(text);
                  problem.makeJob(problem.enumerateSpace());
                }),
                HasSubstr(message))
        << wrong;
  }
}

std::vector<int32_t> fillIntegers(llvm::StringRef init) {
  BufferLayout layout;
  layout.type = ElementType::I32;
  layout.span = 1000;
  std::vector<int32_t> values(layout.span);
  makeInitialData(layout, Formula::parse(init, {}), {})->read(values.data());
  return values;
}

TEST(InitialData, MakesIndexBuffers) {
  std::vector<int32_t> positions(1000);
  std::iota(positions.begin(), positions.end(), 0);
  EXPECT_EQ(fillIntegers("i"), positions);
  EXPECT_THAT(fillIntegers("7"), testing::Each(7));

  std::vector<int32_t> shuffled = fillIntegers("permutation()");
  EXPECT_NE(shuffled, positions);
  llvm::sort(shuffled);
  EXPECT_EQ(shuffled, positions);

  std::vector<int32_t> drawn = fillIntegers("integers(-2, 3)");
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()), ElementsAre(-2, -1, 0, 1, 2));
  llvm::sort(drawn);
  EXPECT_EQ(fillIntegers("sorted_integers(-2, 3)"), drawn);
}

TEST(InitialData, RoutesEachTokenToDifferentExpertsInWholeBlocks) {
  constexpr int kTokens = 100, kTopK = 3, kBlock = 16, kPairs = kTokens * kTopK;
  std::vector<int32_t> pairs = fillIntegers("routed_pairs(100, 3, 5, 16)");
  std::vector<int32_t> experts = fillIntegers("routed_experts(100, 3, 5, 16)");
  int length = fillIntegers("routed_length(100, 3, 5, 16)")[0];
  EXPECT_EQ(length, kBlock * fillIntegers("routed_blocks(100, 3, 5, 16)")[0]);
  EXPECT_LT(length, kPairs + 5 * kBlock);

  std::vector<std::set<int>> picks(kTokens);
  for (int slot = 0; slot < length; ++slot)
    if (pairs[slot] != kPairs)
      picks.at(pairs[slot] / kTopK).insert(experts[slot / kBlock]);
  EXPECT_THAT(picks, testing::Each(testing::SizeIs(kTopK)));
  EXPECT_EQ(llvm::count(pairs, kPairs), 1000 - kPairs);
  EXPECT_THAT(errorOf([] { fillIntegers("routed_pairs(999, 3, 5, 16)"); }),
              HasSubstr("holds only 1000"));
  EXPECT_THAT(errorOf([] { fillIntegers("routed_pairs(9, 3, 2, 16)"); }),
              HasSubstr("expected at least 3, but this is 2"));
}

TEST(InitialData, DrawsNarrowFloatsFromTheDistribution) {
  BufferLayout layout;
  layout.type = ElementType::BF16;
  layout.span = 100'000;
  std::vector<uint16_t> bits(layout.span);
  makeInitialData(layout, Formula::parse("normal(3, 2)", {}), {})->read(bits.data());
  double sum = 0, squares = 0;
  for (uint16_t pattern : bits) {
    double deviation = std::bit_cast<float>(uint32_t{pattern} << 16) - 3;
    sum += deviation;
    squares += deviation * deviation;
  }
  EXPECT_NEAR(sum / 100'000, 0, 0.05);
  EXPECT_NEAR(squares / 100'000, 4, 0.15);
}

TEST(ShippedWorkloads, TheGemmHasLargeSpaces) {
  EXPECT_GE(Problem::load("kernels/matmul.py", "", "", {}, true).enumerateSpace().size(), 1000u);
  EXPECT_GE(Problem::load("kernels/matmul.py", "", "", {}, false).enumerateSpace().size(), 100u);
}

} // namespace
} // namespace ridge::tuner
