#include "lib/emulator/instructions/SystemCalls.h"

#include "lib/emulator/machine/Request.h"

#include <cstdio>
#include <cstring>

namespace ridge::emulator {
namespace {

/// Reads one thread's memory through generic addresses.
class Reader {
public:
  Reader(Warp &warp, unsigned lane) : warp(warp), lane(lane) {}

  template <typename T>
  T read(uint64_t address) const {
    T value;
    Request(warp, sizeof value).load(lane, locateGeneric(address), &value);
    return value;
  }

  std::string readString(uint64_t address) const {
    if (address == 0)
      return "(null)";
    std::string text;
    while (char c = read<char>(address++))
      text += c;
    return text;
  }

  uint64_t readArgument(Slot slot) const {
    uint64_t value = 0;
    std::memcpy(&value, warp.readSlots(lane, slot).data(), std::min(slot.bytes, 8u));
    return value;
  }

private:
  Warp &warp;
  unsigned lane;
};

/// Expands a format whose arguments lie in a buffer, each aligned to its size.
class Formatter {
public:
  Formatter(Reader reader, uint64_t arguments) : reader(reader), cursor(arguments) {}

  std::string expand(llvm::StringRef format) {
    for (size_t start = 0; (start = format.find('%')) != llvm::StringRef::npos;) {
      text += format.take_front(start);
      format = format.drop_front(start);
      size_t end = format.find_first_not_of("-+ #.0123456789*hlzjt", 1);
      if (end == llvm::StringRef::npos)
        break;
      convert(format.take_front(end), format[end]);
      format = format.drop_front(end + 1);
    }
    return text + format.str();
  }

  int32_t numArguments = 0;

private:
  template <typename T>
  T next() {
    cursor = llvm::alignTo(cursor, sizeof(T)) + sizeof(T);
    ++numArguments;
    return reader.read<T>(cursor - sizeof(T));
  }

  template <typename T>
  void append(const std::string &specification, T value) {
    std::string piece(std::max(std::snprintf(nullptr, 0, specification.c_str(), value), 0), '\0');
    std::snprintf(piece.data(), piece.size() + 1, specification.c_str(), value);
    text += piece;
  }

  /// `prefix` is a conversion without its last letter: `%-8ll`.
  void convert(llvm::StringRef prefix, char letter) {
    llvm::StringRef flags = prefix.take_until([](char c) { return c >= 'a'; });
    llvm::StringRef length = prefix.drop_front(flags.size());
    std::string specification;
    for (char c : flags)
      specification += c == '*' ? std::to_string(next<int32_t>()) : std::string(1, c);

    bool isInteger = llvm::StringRef("diuoxX").contains(letter);
    if (isInteger && !length.empty() && length.front() != 'h')
      append(specification + "ll" + letter, next<long long>());
    else if (isInteger || letter == 'c')
      append(specification + (isInteger && length == "h" ? "h" : "") + letter, next<int32_t>());
    else if (llvm::StringRef("fFeEgGaA").contains(letter))
      append(specification + letter, next<double>());
    else if (letter == 's')
      append(specification + letter, reader.readString(next<uint64_t>()).c_str());
    else if (letter == 'p')
      append(specification + letter, next<void *>());
    else
      text += letter == '%' ? "%" : prefix.str() + letter;
  }

  Reader reader;
  uint64_t cursor;
  std::string text;
};

void print(Warp &warp, unsigned lane, llvm::ArrayRef<Slot> arguments,
           llvm::ArrayRef<Slot> results) {
  Reader reader(warp, lane);
  Formatter formatter(reader, reader.readArgument(arguments[1]));
  std::string text = formatter.expand(reader.readString(reader.readArgument(arguments[0])));
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (!results.empty())
    warp.writeSlots(
        lane, results,
        {reinterpret_cast<const std::byte *>(&formatter.numArguments), sizeof(int32_t)});
}

[[noreturn]] void failAssertion(Warp &warp, unsigned lane, llvm::ArrayRef<Slot> arguments) {
  Reader reader(warp, lane);
  warp.fault(lane, "assertion failed: " + reader.readString(reader.readArgument(arguments[0])) +
                       " (" + reader.readString(reader.readArgument(arguments[1])) + ":" +
                       llvm::Twine(static_cast<uint32_t>(reader.readArgument(arguments[2]))) + ")");
}

} // namespace

Action bindSystemCall(llvm::StringRef name, std::vector<Slot> arguments,
                      std::vector<Slot> results) {
  if (name == "vprintf" && arguments.size() == 2)
    return [=](Warp &warp, LaneMask lanes) {
      for (unsigned lane : EachLane{lanes})
        print(warp, lane, arguments, results);
      std::fflush(stdout);
    };
  if (name == "__assertfail" && arguments.size() == 5)
    return [=](Warp &warp, LaneMask lanes) { failAssertion(warp, firstLane(lanes), arguments); };
  return nullptr;
}

} // namespace ridge::emulator
