// Compile-time evaluation. The expected texts are what CPython prints, and the types what Triton
// gives.

#include "test/unit/frontend/Compile.h"

namespace ridge::frontend::tests {
namespace {

std::string show(const std::string &expression, const std::string &setUp) {
  std::string message = diagnose(setUp + "\ntl.static_assert(False, str(" + expression + "))");
  llvm::StringRef shown = llvm::StringRef(message).split("failed: ").second.split('\n').first;
  return shown.empty() ? message : shown.str();
}

void expectTexts(std::initializer_list<std::pair<std::string, std::string>> cases,
                 const std::string &setUp = "") {
  for (const auto &[expression, text] : cases)
    EXPECT_EQ(show(expression, setUp), text) << expression;
}

TEST(Constants, NumbersFollowPython) {
  expectTexts({
      {"(-7 // 2, -7 % 2, 7 // -2, 7 % -2, 7 / 2)", "(-4, 1, -4, -1, 3.5)"},
      {"(-7.5 // 2, -7.5 % 2, 2 ** -1, -2 ** 2, 2 ** 3 ** 2)", "(-4.0, 0.5, 0.5, -4, 512)"},
      {"(2 ** 64 - 1, (1 << 70) >> 68, -5 >> 1, ~5)", "(18446744073709551615, 4, -3, -6)"},
      {"(1 + 2 * 3 << 1 & 12 | 1, 6 ^ 3, True + True, True & False)", "(13, 5, 2, False)"},
      {"(0x_ff, 0b11, 0o17, 1_000, 1e3, .5, 2.)", "(255, 3, 15, 1000, 1000.0, 0.5, 2.0)"},
      {"(1 < 2 <= 2, 1 == 1.0, None is None, 1 is not None)", "(True, True, True, True)"},
      {"(0 or 3, 2 and 0, not (), 1 if 0 else 2)", "(3, 0, True, 2)"},
      {"(math.nan == math.nan, math.nan < 1, -math.inf < 1)", "(False, False, True)"},
      {"(int(-2.7), int('12'), float('-inf'), round(2.5), abs(-3))", "(-2, 12, -inf, 2, 3)"},
      {"(round(2 ** 60 + 1), abs(-0.0))", "(1152921504606846977, 0.0)"},
      {"(min(3, 1.5, 2), max((1, 4)), divmod(-7, 2), pow(2, 5))", "(1.5, 4, (-4, 1), 32)"},
      {"(math.log2(8), math.sqrt(9), math.ceil(2.1), math.prod((2, 3)))", "(3.0, 3.0, 3, 6)"},
      {"[triton.next_power_of_2(v) for v in (0, 1, 5, 8)]", "(0, 1, 8, 8)"},
      {"triton.cdiv(9, 4)", "3"},
  });
}

TEST(Constants, SequencesFollowPython) {
  expectTexts({
      {"((1, 2, 3)[-1], (1, 2, 3)[:-1], (1, 2, 3)[::-2], (1,)[5:])", "(3, (1, 2), (3, 1), ())"},
      {"(*(1, 2), 3) + (0,) * 2", "(1, 2, 3, 0, 0)"},
      {"(2 in (1, 2), 'el' in 'relu', 3 not in range(3), (1, 2) < (1, 3))",
       "(True, True, True, True)"},
      {"[a * b for a, b in zip((1, 2, 3), range(9, 0, -1)) if a != 2]", "(9, 21)"},
      {"(len('abc'), sum((1, 2)), all(()), any((0, 1)))", "(3, 3, True, True)"},
      {"tuple(enumerate(reversed((5, 6))))", "((0, 6), (1, 5))"},
      {R"('a\x41\101\u00e9' r'\n' """'q""")", "aAAé\\n'q"},
      {R"(f'{1 + 1}{{}}{"x"!s} {(3, 4)[1]:d}')", "2{}x 4"},
      {"'GELU'.lower().startswith('ge')", "True"},
  });
}

TEST(Constants, TypesHaveTritonsAttributes) {
  expectTexts({
      {"(p.dtype, p.dtype.element_ty, (p + i).type.scalar)",
       "(pointer<fp32>, fp32, pointer<fp32>)"},
      {"(x[:, None].shape, x.numel, x.type.is_block(), n.shape)", "((16, 1), 16, True, ())"},
      {"(tl.bfloat16.primitive_bitwidth, tl.float16.exponent_bias)", "(16, 15)"},
      {"(tl.int1.is_int_unsigned(), tl.float8e5.is_fp8(), p.dtype.is_ptr())", "(True, True, True)"},
      {"(tl.int8.get_int_min_value(), tl.uint16.get_int_max_value())", "(-128, 65535)"},
      {"(tl.dtype('bf16') is tl.bfloat16, tl.get_int_dtype(16, False))", "(True, uint16)"},
      {"(isinstance(n, tl.tensor), isinstance(1, (float, tl.tensor)))", "(True, False)"},
      {"(hasattr(tl, 'gather'), hasattr(tl, 'scatter'), getattr(n, 'z', 1))", "(True, False, 1)"},
  });
}

TEST(Constants, PromotionFollowsTriton) {
  expectTexts(
      {
          {"[tl.to_tensor(v) for v in (1, 2**31, 2**32, 2**63, 1e-40)]",
           "(int32, uint32, int64, uint64, fp64)"},
          {"(b + 1, b + n, b + 0.5, h + 0.5, h + n, g + n, g + h)",
           "(int8, int32, fp32, fp16, fp16, fp32, fp16)"},
          {"(b + u, u + n, (n > 0) + (n > 0), (n > 0) + 1)", "(uint8, int32, int1, int32)"},
          {"(h / h, g % 2, n / n, b // b)", "(fp32, fp32, fp32, int8)"},
          {"(tl.maximum(h, 0.0), tl.minimum(g, g), tl.where(n > 0, h, 0))", "(fp16, bf16, fp16)"},
          {"(tl.sum(b[None]), tl.sum(u[None]), tl.sum(h[None]), tl.sum(i > 0))",
           "(int32, uint32, fp16, uint32)"},
          {"(tl.max(h[None]), tl.max(h[None], 0, True), tl.cumsum(g[None]))",
           "(fp32, (fp16, int32), bf16[1])"},
      },
      "b, u, h, g = n.to(tl.int8), n.to(tl.uint8), n.to(tl.float16), n.to(tl.bfloat16)");
}

TEST(Constants, OnlyAnAnnotationKeepsALiteral) {
  expectTexts({{"(h * plain, h * kept, tl.arange(0, size))", "(fp32, fp16, int32[8])"}},
              "h = n.to(tl.float16)\nplain = 0.5\nkept: tl.constexpr = 0.5\nsize = 16 // 2");
}

} // namespace
} // namespace ridge::frontend::tests
