#include "lib/core/Error.h"

#include <gtest/gtest.h>

namespace ridge {
namespace {

TEST(Diagnostic, CaretLinesUpAfterTabsAndAccents) {
  EXPECT_EQ(Error({"k.py", 3, 7}, "bad", "\t\xC3\xA9 = x\r").render("ridge"),
            "k.py:3:7: error: bad\n\t\xC3\xA9 = x\n\t    ^");
}

TEST(Diagnostic, ShowsOnlyAPartOfALongLine) {
  std::string side(200, 'a');
  EXPECT_EQ(Error({"k.py", 1, 401}, "bad", side + side + "!" + side + side).render("ridge"),
            "k.py:1:401: error: bad\n..." + side + "!" + side.substr(1) + "...\n" +
                std::string(203, ' ') + "^");
}

TEST(Diagnostic, LeavesOutWhatIsUnknown) {
  EXPECT_EQ(Message{.text = "bad"}.render("error"), "error: bad");
  EXPECT_EQ((Message{{"missing.py", 2}, "here"}.render("note")), "missing.py:2: note: here");
}

TEST(Diagnostic, TheProgramStandsInForAnUnknownPlace) {
  Error error("no file is called 'a: error: b'");
  error.addNote("in problem 2");
  EXPECT_STREQ(error.what(), "no file is called 'a: error: b'\nnote: in problem 2");
  EXPECT_EQ(error.render("ridge"), std::string("ridge: error: ") + error.what());
}

TEST(Diagnostic, SuggestsOnlyCloseNames) {
  EXPECT_EQ(suggestName("ofsets", {"out", "offsets"}), "; did you mean 'offsets'?");
  EXPECT_EQ(suggestName("gird", {"format", "grid"}), "; did you mean 'grid'?");
  EXPECT_EQ(suggestName("stride", {"out", "offsets"}), "");
}

TEST(Error, KeepsItsPartsWhenSerialised) {
  Error error(
      Message{{"k.py", 7, 5}, "it \"fails\"", "    f(x)", {{{"m.py", 2, 1}, "called from here"}}},
      Error::Kind::KernelFault);
  Error copy = Error::deserialise(error.serialise());
  EXPECT_EQ(copy.kind(), Error::Kind::KernelFault);
  EXPECT_EQ(copy.message().place.line, 7U);
  EXPECT_STREQ(copy.what(),
               "k.py:7:5: error: it \"fails\"\n    f(x)\n    ^\nm.py:2:1: note: called from here");
  EXPECT_STREQ(Error::deserialise("[1, 2] is plain text").what(), "[1, 2] is plain text");
}

} // namespace
} // namespace ridge
