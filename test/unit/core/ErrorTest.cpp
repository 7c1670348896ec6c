#include "lib/core/Error.h"

#include <gtest/gtest.h>

namespace ridge {
namespace {

TEST(Diagnostic, CaretLinesUpAfterTabsAndAccents) {
  EXPECT_EQ(formatDiagnostic({"k.py", 3, 7}, "error", "bad", "\t\xC3\xA9 = x\r"),
            "k.py:3:7: error: bad\n\t\xC3\xA9 = x\n\t    ^");
}

TEST(Diagnostic, ShowsOnlyAPartOfALongLine) {
  std::string side(200, 'a');
  EXPECT_EQ(formatDiagnostic({"k.py", 1, 401}, "error", "bad", side + side + "!" + side + side),
            "k.py:1:401: error: bad\n..." + side + "!" + side.substr(1) + "...\n" +
                std::string(203, ' ') + "^");
}

TEST(Diagnostic, LeavesOutWhatIsUnknown) {
  EXPECT_EQ(formatDiagnostic({}, "error", "bad"), "error: bad");
  EXPECT_EQ(formatDiagnostic({"missing.py", 2}, "note", "here"), "missing.py:2: note: here");
}

TEST(Diagnostic, SuggestsOnlyCloseNames) {
  EXPECT_EQ(suggestName("ofsets", {"out", "offsets"}), "; did you mean 'offsets'?");
  EXPECT_EQ(suggestName("gird", {"format", "grid"}), "; did you mean 'grid'?");
  EXPECT_EQ(suggestName("stride", {"out", "offsets"}), "");
}

} // namespace
} // namespace ridge
