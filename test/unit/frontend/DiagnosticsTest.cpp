#include "test/unit/frontend/Compile.h"

#include <filesystem>
#include <fstream>

namespace ridge::frontend::tests {
namespace {

using llvm::StringRef;

/// Each file starts with its signature and its message, and marks the line with `# error`.
TEST(Diagnostics, EachWrongKernelGetsItsMessageAtItsLine) {
  int files = 0;
  for (const auto &entry : std::filesystem::directory_iterator("test/errors")) {
    if (entry.path().extension() != ".py")
      continue;
    std::ifstream stream(entry.path());
    std::string text(std::istreambuf_iterator<char>(stream), {});
    auto getField = [&](StringRef key) {
      return StringRef(text).split(key).second.split('\n').first;
    };
    size_t line = StringRef(text).split("# error").first.count('\n') + 1;
    std::string message = diagnoseFile(text, getField("# signature: "));
    EXPECT_THAT(message, testing::StartsWith("k.py:" + std::to_string(line) + ":")) << entry.path();
    EXPECT_THAT(message, says(getField("# message: ").str())) << entry.path();
    ++files;
  }
  EXPECT_GE(files, 10);
}

TEST(Diagnostics, ShowTheLineACaretAndTheCallChain) {
  EXPECT_EQ(
      diagnose("y = outer(x)", "@triton.jit\ndef inner(é):\n\treturn é + é[None, :, 0]\n"
                               "@triton.jit\ndef outer(v): return inner(v)\n"),
      "k.py:5:16: error: a tensor can be indexed only with ':' and None, not with the constant "
      "0; pick elements with tl.where and tl.sum, tl.split or tl.gather\n"
      "\treturn é + é[None, :, 0]\n"
      "\t            ^\n"
      "k.py:7:22: note: 'inner' is called from here\n"
      "def outer(v): return inner(v)\n"
      "                     ^\n"
      "k.py:12:9: note: 'outer' is called from here\n"
      "    y = outer(x)\n"
      "        ^");
}

TEST(Diagnostics, FromTheLibraryPointAtTheUsersCall) {
  EXPECT_EQ(diagnose("tl.argmax(x, 1)"),
            "k.py:7:5: error: in tl.argmax: axis 1 is out of range for a tensor with 1 axis\n"
            "    tl.argmax(x, 1)\n"
            "    ^");
}

TEST(Diagnostics, CheckTheSignature) {
  std::string text = std::string(kImports) + "@triton.jit\ndef k(p, B: tl.constexpr): pass";
  EXPECT_EQ(diagnoseFile(text, "*fp32,4"), "");
  EXPECT_THAT(diagnoseFile(text, "*fp32"), says("k.py:4:5 ... 2 parameters (p, B) ... has 1;"));
  EXPECT_THAT(diagnoseFile(text, "*fp32,i32"),
              says("k.py:4:10 ... 'B' is a tl.constexpr ... 'i32'"));
}

void expectMessages(std::initializer_list<std::pair<std::string, std::string>> cases,
                    const std::string &globals = "") {
  for (const auto &[statements, message] : cases)
    EXPECT_THAT(diagnose(statements, globals), says(message)) << statements.substr(0, 200);
}

TEST(Diagnostics, Syntax) {
  expectMessages({
      {"y = (x +\n", "k.py:7:9 ... '(' is never closed"},
      {"y = (x]", "']' does not match the '(' on line 7"},
      {"y = x)", "')' closes nothing"},
      {"y = 'abc", "k.py:7:9 ... never closed"},
      {"y = x +", "k.py:7:12 ... expected an expression but found the end of the line"},
      {"y = x $ 1", "found '$'"},
      {"if n\n  pass", "expected ':'"},
      {"if n:\npass", "k.py:8:5 ... expected an indented block"},
      {"if n:\n    pass\n  pass", "k.py:9:7 ... indentation"},
      {"y = 1\n  z = 2", "k.py:8:7 ... found an indented line"},
      {"y = 1j", "'1j' is not a float or a 64-bit integer"},
      {"tl.sum(axis=0, x)", "positional argument cannot follow"},
      {"y = \x01", "the byte 0x01"},
  });
}

TEST(Diagnostics, RefuseByName) {
  expectMessages({
      {"for k in range(n):\n  continue", "k.py:8:7 ... 'continue' is not supported"},
      {"for k in range(n):\n  return", "k.py:8:7 ... 'return' is not supported inside a loop"},
      {"try:\n  pass\nexcept E:\n  pass\nelse:\n  pass", "k.py:7:5 ... 'try' is not supported"},
      {"with a as b: pass", "'with' is not supported"},
      {"match n:\n  case 1: pass", "'match' is not supported"},
      {"def f(): pass", "nested 'def'"},
      {"f = lambda a, b: a", "'lambda' is not supported"},
      {"d = {k: 2 for k in (1, 2)}", "list its items one by one"},
      {"d = {1: 2}[3]", "3 is not among the keys (1,)"},
      {"x[0] = 1", "only to names ... tl.store"},
      {"x ** 2", "'**' is not supported ... libdevice.pow"},
      {"x.to(tl.float8e4b8)", "fp8e4b8 ... AMD ... use tl.float8e4nv"},
      {"tl.make_tensor_descriptor(p, [n], [1], [4]).gather(i, 0)", "one row of a matrix, not [4]"},
      {"libdevice.j2(x)", "'libdevice.j2' is not among the names that Ridge supports"},
      {"tl.maximun(x, x)", "did you mean 'maximum'?"},
      {"while True: pass", "never ends"},
  });
  EXPECT_EQ(diagnose("if False:\n  raise ValueError({1: lambda: 0})\n  break"), "");
}

TEST(Diagnostics, Names) {
  expectMessages({
      {"for k in range(n):\n  y = k\ny", "'y' is first assigned inside the loop on line 7"},
      {"if n:\n  y = 1\ny", "'y' is assigned in only one branch ... line 7"},
      {"if False:\n  y = 1\ny", "'y' has no value here"},
      {"t = tl.int8\nif n:\n  t = tl.int16\nt", "'t' cannot be chosen by the run-time 'if'"},
      {"k = 0\nfor j in range(n):\n  k + 1\n  for k in range(n): pass", "k.py:10 ... reads 'k'"},
      {"h = 4\nh = h * 2\ntl.arange(0, h)", "'h' is a run-time int32 ... name: tl.constexpr"},
      {"tl.zeros((2 * n,), tl.int8)", "annotate the parameter 'n'"},
  });
  expectMessages({{"plain(x)", "cannot use 'plain' ... without @triton.jit"},
                  {"np.exp(x)", "cannot use 'np' ... imported from 'numpy'"},
                  {"x * SCALE", "cannot use 'SCALE' ... without running Python (line 5)"}},
                 "import numpy as np\ndef plain(v): return v\nSCALE = np.sqrt(2)\n");
}

TEST(Diagnostics, TypesAndShapes) {
  expectMessages({
      {"i.to(tl.int8) + 200", "200 does not fit in int8"},
      {"i.to(tl.int8) < 1000", "1000 does not fit in int8"},
      {"tl.maximum(i.to(tl.uint8), -1)", "-1 does not fit in uint8"},
      {"i.to(tl.uint32) + -1", "-1 does not fit in uint32"},
      {"i // i.to(tl.uint32)", "cannot mix signed and unsigned ... int32[16] and uint32[16]"},
      {"x // 2", "'//' needs integers"},
      {"i % 0", "division by zero"},
      {"x > 0 & x < 1", "need parentheses"},
      {"p + n / 2", "moves by an integer ... '//'"},
      {"p * 2", "tl.load"},
      {"x + None", "'+' does not apply to an fp32[16] tile and None"},
      {"x.to(tl.int8, bitcast=True)", "fp32 (32 bits) to int8 (8 bits)"},
      {"tl.exp(i)", "tl.exp needs fp32 or fp64, not int32"},
      {"if x > 0: pass", "must be a scalar, not an int1[16] tile ... tl.where"},
      {"y = 0\nif n:\n  y = x", "k.py:9:7 ... 'y' is an fp32[16] tile ... an int32 scalar"},
      {"y = x if n else i", "fp32[16] ... int32[16]"},
      {"for k in range(x): pass", "integer scalars, not an fp32[16] tile"},
      {"range(16 / 2)", "range takes integers, not the constant 8.0"},
      {"for k in range(0, n, 0): pass", "cannot be 0"},
      {"tl.zeros((3, 8), tl.int8)", "[3, 8] ... use 4"},
      {"tl.zeros((2048, 1024), tl.int8)", "more than 1048576 elements"},
      {"x.reshape(4, 8)", "[16] (16 elements) to [4, 8] (32 elements)"},
      {"a, b = x", "cannot unpack an fp32[16] tile into 2 names"},
  });
}

TEST(Diagnostics, Calls) {
  expectMessages(
      {
          {"tl.load(p, masks=True)", "tl.load( ... no parameter 'masks'; did you mean 'mask'?"},
          {"tl.sum()", "tl.sum(input, axis, keep_dims, dtype) is missing the argument 'input'"},
          {"tl.load(x)", "'pointer' of tl.load must be a pointer ... fp32[16]"},
          {"tl.load(p, other=0)", "'other' but no 'mask'"},
          {"tl.load(p + i, mask=i)", "must be boolean"},
          {"tl.store(p, x)", "value of tl.store, with shape [16] ... with shape []"},
          {"tl.store(p, 0, mask=i < n)", "mask of tl.store"},
          {"tl.atomic_add(p, 1, sem='strong')", "one of 'acq_rel', 'acquire'"},
          {"tl.atomic_and(p, 1)", "does not support fp32"},
          {"tl.dot(x[:, None], i[None, :])", "one type, not fp32 and int32"},
          {"tl.dot(x[:, None], x[None, :], x)", "'acc' of tl.dot must be fp32[16, 16]"},
          {"tl.reduce(i, 0, halve)", "must return (int32,) ... not (fp32,)"},
          {"tl.reduce(i, 0, spread)", "only compute with scalars"},
          {"mixed(n)", "same type on every path ... fp32 scalar ... int32 scalar"},
          {"tl.static_assert(x.numel == 8, f'got {x.shape[0]}')", "assertion failed: got 16"},
          {"assert x.dtype == tl.float16", "assertion failed"},
      },
      "@triton.jit\ndef halve(a, b): return (a + b) / 2\n"
      "@triton.jit\ndef spread(a, b): return tl.sum(a + b + tl.arange(0, 2))\n"
      "@triton.jit\ndef mixed(c):\n  if c: return 1.0\n  return 1\n");
}

std::string repeat(const std::string &text, int count) {
  return llvm::join(std::vector(count, text), "");
}

TEST(Diagnostics, Limits) {
  expectMessages(
      {
          {repeat("(", 100000) + "x" + repeat(")", 100000), "nested more than 200"},
          {repeat("-", 100000) + "x", "nested more than 200"},
          {"x" + repeat(" + x", 100000), "chains more than 500"},
          {"if n: pass" + repeat("\nelif n: pass", 150), "nested more than 128"},
          {"forever(x)", "calls are nested more than 64"},
          {"deep(x)", "nested more than 1000"},
          {"spin()", "grows past 1000000"},
          {"for k in tl.static_range(1 << 40): pass", "cannot unroll more than 16384"},
          {"for k in tl.static_range(1000):\n  if n == k: return", "nested more than 128"},
          {"t = (1,)\nfor k in tl.static_range(99): t = (t, t)", "at most 1024 items"},
          {"'ab' * 10**12", "at most 65536 bytes"},
          {"9 ** 9 ** 9", "below 2**125"},
          {"i + 2 ** 64", "does not fit in 64 bits"},
          {"x[" + repeat("None, ", 30) + ":]", "at most 24 axes"},
      },
      "@triton.jit\ndef forever(v): return forever(v)\n"
      "@triton.jit\ndef deep(v): return deep(v)" +
          repeat(" + 1", 400) +
          "\n"
          "@triton.constexpr_function\ndef spin():\n  while True: pass\n");
  EXPECT_THAT(diagnoseFile(std::string(5 << 20, ' '), ""), says("longer than 4 MiB"));
}

} // namespace
} // namespace ridge::frontend::tests
