#include "lib/core/TextFile.h"

#include "lib/core/Error.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <cstring>
#include <fstream>

namespace ridge {

std::string normaliseText(llvm::StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  std::string result;
  result.reserve(text.size());
  for (size_t end = 0; (end = text.find('\r')) != llvm::StringRef::npos;) {
    result.append(text.data(), end).push_back('\n');
    text = text.drop_front(end + 1);
    text.consume_front("\n");
  }
  return result += text;
}

std::string readTextFile(const std::string &path, llvm::StringRef role, size_t maxBytes) {
  auto fail = [&](const std::string &cause) {
    return Error({path}, llvm::formatv("cannot read the {0}: {1}", role, cause));
  };
  std::ifstream stream(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk;
  // The file may be a pipe or a device that never ends.
  while (stream && text.size() <= maxBytes)
    text.append(chunk.data(), stream.read(chunk.data(), chunk.size()).gcount());
  if (!stream && !stream.eof())
    throw fail(std::strerror(errno));
  if (text.size() > maxBytes)
    throw fail(llvm::formatv("it is longer than {0} MiB", maxBytes >> 20));

  llvm::ArrayRef<char> bytes(text.data(), text.size());
  if (!llvm::hasUTF16ByteOrderMark(bytes))
    return normaliseText(text);
  std::string converted;
  if (!llvm::convertUTF16ToUTF8String(bytes, converted))
    throw fail("it starts as UTF-16 but does not go on so");
  return normaliseText(converted);
}

llvm::StringRef getLine(llvm::StringRef text, unsigned number) {
  for (unsigned line = 1; line < number && !text.empty(); ++line)
    text = text.split('\n').second;
  return text.split('\n').first;
}

} // namespace ridge
