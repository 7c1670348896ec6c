#include "lib/core/Signature.h"
#include "lib/core/Error.h"
#include "lib/frontend/syntax/Literals.h"

#include <gmock/gmock.h>

namespace ridge {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Signature, ReadsTypesHintsAndLiterals) {
  EXPECT_EQ(
      toString(parseSignature(
          "*fp16:16, i32:16,i32:1, fp32, 128, 010, 0x10, 1e-5, 2., True, None, \"a,b\", (1, 2), "
          "tl.bfloat16, 18446744073709551615")),
      "*fp16:16,i32:16,1,fp32,128,10,16,1e-05,2.0,True,None,'a,b',(1, 2),tl.bfloat16,"
      "18446744073709551615");
}

TEST(Signature, ReadsLiteralsAsKernelsDo) {
  EXPECT_EQ(toString(parseSignature(
                R"('\u00e9' r'\n', (3), [-1, (-inf, tl.int8,)], (-9223372036854775808,))")),
            "'\u00e9\\\\n',3,(-1, (-inf, tl.int8)),(-9223372036854775808,)");
  for (const char *text : {"1 + 1", "(1, x)", "-'a'", "not 1", "f'{x}'", "1 2", ""})
    EXPECT_FALSE(parseLiteral(text)) << text;
}

TEST(Signature, NamesTheBadEntry) {
  for (auto [text, message] : {std::pair{"*fp32,*fp61", "entry 2 ('*fp61')"},
                               {"*bf17", "did you mean 'bf16'?"},
                               {"i32:8", "the hint must be :16"},
                               {"fp32:16", "a float takes no hint"},
                               {"*i8:1", "only an integer"},
                               {"i32,,i32", "entry 2 ('')"},
                               {"99999999999999999999", "entry 1"},
                               {"'open", "entry 1"}})
    EXPECT_THAT([text = text] { parseSignature(text); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(Signature, SpecialisesAsTritonDoes) {
  EXPECT_EQ(ArgumentSpec::ofInteger(1).str(), "1");
  EXPECT_EQ(ArgumentSpec::ofInteger(1, /*specialise=*/false).str(), "i32");
  EXPECT_EQ(ArgumentSpec::ofInteger(0).str(), "i32:16");
  EXPECT_EQ(ArgumentSpec::ofInteger(-17).str(), "i32");
  EXPECT_EQ(ArgumentSpec::ofInteger(int64_t{1} << 31).str(), "i64:16");
  EXPECT_EQ(ArgumentSpec::ofPointer(ElementType::F16, 0x1008).str(), "*fp16");
}

} // namespace
} // namespace ridge
