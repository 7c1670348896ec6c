// Most changes to single bytes end in a syntax error. Changes to whole words and lines get further.

#include "llvm/ADT/StringExtras.h"

#include <random>

using llvm::StringRef;
using Random = std::minstd_rand;

static constexpr StringRef kExtremes[] = {
    "0", "-1", "3", "64", "4096", "4294967295", "9223372036854775807", "1e308", "None", "()"};

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

static StringRef pickWord(StringRef text, Random &random) {
  text = text.substr(random() % text.size());
  return text.drop_while(isWordCharacter).drop_until(isWordCharacter).take_while(isWordCharacter);
}

/// A word with the attributes, arguments and indices that follow it.
static StringRef pickTerm(StringRef text, Random &random) {
  const char *begin = pickWord(text, random).begin(), *end = begin;
  for (int depth = 0; end < text.end(); ++end) {
    depth += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
    if (depth < 0 || (depth == 0 && !isWordCharacter(*end) && !StringRef(".)]").contains(*end)))
      break;
  }
  return {begin, static_cast<size_t>(end - begin)};
}

static StringRef pickLine(StringRef text, Random &random) {
  text = text.substr(text.rfind('\n', random() % text.size()) + 1);
  return text.take_front(text.find('\n') + 1);
}

/// Puts a piece of `donor`, or an extreme value, in the place of a piece of `text`.
static size_t graft(StringRef text, StringRef donor, char *out, size_t maxSize, Random &random) {
  if (text.empty() || donor.empty())
    return 0;
  auto *pick = std::array{pickWord, pickTerm, pickTerm, pickLine}[random() % 4];
  StringRef place = pick(text, random), piece = pick(donor, random);
  if (pick == pickLine && random() % 2)
    place = place.take_front(0);
  else if (pick != pickLine && random() % 4 == 0)
    piece = kExtremes[random() % std::size(kExtremes)];
  std::string result =
      std::string(text.begin(), place.begin()) + piece.str() + std::string(place.end(), text.end());
  return result.copy(out, maxSize);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                                              size_t maxSize, unsigned seed) {
  Random random(seed);
  if (size == 0 || random() % 3 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  return graft({data, size}, {data, size}, data, maxSize, random);
}

[[gnu::visibility("default")]] size_t LLVMFuzzerCustomCrossOver(const char *data, size_t size,
                                                                const char *other, size_t otherSize,
                                                                char *out, size_t maxSize,
                                                                unsigned seed) {
  Random random(seed);
  return graft({data, size}, {other, otherSize}, out, maxSize, random);
}
}
// NOLINTEND(readability-identifier-naming)
