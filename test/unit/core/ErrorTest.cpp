#include "lib/core/Error.h"

#include <gtest/gtest.h>

namespace ridge {
namespace {

TEST(Diagnostic, CaretLinesUpAfterTabsAndAccents) {
  EXPECT_EQ(formatDiagnostic({"k.py", 3, 7}, "error", "bad", "\t\xC3\xA9 = x\r"),
            "k.py:3:7: error: bad\n\t\xC3\xA9 = x\n\t    ^");
}

TEST(Diagnostic, LeavesOutWhatIsUnknown) {
  EXPECT_EQ(formatDiagnostic({}, "error", "bad"), "error: bad");
  EXPECT_EQ(formatDiagnostic({"missing.py", 2}, "note", "here"), "missing.py:2: note: here");
}

TEST(Diagnostic, SuggestsOnlyCloseNames) {
  EXPECT_EQ(suggestName("ofsets", {"out", "offsets"}), "; did you mean 'offsets'?");
  EXPECT_EQ(suggestName("stride", {"out", "offsets"}), "");
}

} // namespace
} // namespace ridge
