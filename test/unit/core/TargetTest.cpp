#include "lib/core/Target.h"
#include "lib/core/Error.h"

#include <gmock/gmock.h>

namespace ridge {
namespace {

auto throwsWith(const char *text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(Target, NamesTheNearestKnownOne) {
  EXPECT_EQ(Target::parse("sm_86").computeCapability, 86);
  EXPECT_THAT([] { Target::parse("sm80"); }, throwsWith("did you mean 'sm_80'?"));
}

TEST(CompileOptions, RejectsWhatIsOutOfRange) {
  EXPECT_THAT([] { CompileOptions{.numWarps = 3}.validate(); }, throwsWith("num_warps is 3"));
  EXPECT_THAT([] { CompileOptions{.numStages = -1}.validate(); }, throwsWith("num_stages is -1"));
  EXPECT_THAT([] { CompileOptions{.disabled = {"view"}}.validate(); },
              throwsWith("did you mean 'views'?"));
}

} // namespace
} // namespace ridge
