#include "autotune/search/Comparison.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <cstring>

namespace ridge::search {

/// The root mean square is taken over about this many elements.
static constexpr uint64_t kScaleSamples = 1 << 14;
/// Identical stretches are skipped this many bytes at a time.
static constexpr uint64_t kBlockBytes = 1024;

namespace {

/// Reads the elements of one type quickly enough for buffers of many megabytes.
class ElementReader {
public:
  explicit ElementReader(ElementType type) : type(type), width(byteWidth(type)) {
    if (isFloat(type) && width <= 2)
      table.resize(size_t{1} << bitWidth(type));
  }

  uint64_t readBits(const std::byte *element) const {
    uint64_t bits = 0;
    std::memcpy(&bits, element, width);
    return bits;
  }

  double read(const std::byte *element) {
    if (type == ElementType::F32) {
      float value = 0;
      std::memcpy(&value, element, sizeof value);
      return value;
    }
    uint64_t bits = readBits(element);
    if (table.empty())
      return decode(bits, type);
    if (!table[bits])
      table[bits] = decode(bits, type);
    return *table[bits];
  }

  std::string spell(const std::byte *element) {
    if (type == ElementType::I64)
      return std::to_string(static_cast<int64_t>(readBits(element)));
    if (type == ElementType::U64)
      return std::to_string(readBits(element));
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format(isFloat(type) ? "%.7g" : "%.0f", read(element));
    return text;
  }

  const ElementType type;
  const uint64_t width;

private:
  /// Narrow floats decode slowly, so each pattern is decoded once.
  std::vector<std::optional<double>> table;
};

} // namespace

static std::vector<ByteRange> getRanges(const Output &output, Extent extent) {
  uint64_t width = byteWidth(output.type), size = llvm::alignDown(output.bytes.size(), width);
  if (extent == Extent::Everything)
    return {{0, size}};
  // A store through a cast pointer may cover a part of an element.
  std::vector<ByteRange> ranges;
  for (ByteRange range : output.written)
    if (llvm::alignTo(range.begin, width) < llvm::alignDown(range.end, width))
      ranges.push_back({llvm::alignTo(range.begin, width), llvm::alignDown(range.end, width)});
  return ranges;
}

static uint64_t countElements(llvm::ArrayRef<ByteRange> ranges, uint64_t width) {
  uint64_t bytes = 0;
  for (ByteRange range : ranges)
    bytes += range.end - range.begin;
  return bytes / width;
}

/// The typical size of the results. What the kernel left alone says nothing about them.
static double getRootMeanSquare(const Output &output, ElementReader &reader) {
  std::vector<ByteRange> ranges =
      getRanges(output, output.written.empty() ? Extent::Everything : Extent::WrittenParts);
  // An odd step does not fall in with the rows.
  uint64_t step = (countElements(ranges, reader.width) / kScaleSamples | 1) * reader.width;
  double sum = 0, count = 0;
  for (ByteRange range : ranges) {
    for (uint64_t at = range.begin; at < range.end; at += step) {
      // Huge values stand in for infinity, as in masks, and would excuse every error.
      if (double value = reader.read(&output.bytes[at]); std::abs(value) < 1e30) {
        sum += value * value;
        ++count;
      }
    }
  }
  return count > 0 ? std::sqrt(sum / count) : 0;
}

static std::string compare(const Output &actual, const Output &expected, Extent extent,
                           const Tolerance &tolerance) {
  ElementReader reader(expected.type);
  double relative = isFloat(reader.type) ? *tolerance.relative : 0;
  double absolute = tolerance.absolute.value_or(relative * getRootMeanSquare(expected, reader));
  auto agrees = [&](const std::byte *a, const std::byte *e) {
    if (!isFloat(reader.type) && absolute == 0)
      return reader.readBits(a) == reader.readBits(e);
    double x = reader.read(a), y = reader.read(e);
    if (!std::isfinite(y))
      return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= absolute + relative * std::abs(y);
  };

  std::vector<ByteRange> ranges = getRanges(expected, extent);
  uint64_t numWrong = 0, first = 0;
  for (ByteRange range : ranges) {
    for (uint64_t block = range.begin; block < range.end; block += kBlockBytes) {
      uint64_t end = std::min(block + kBlockBytes, range.end);
      if (std::memcmp(&actual.bytes[block], &expected.bytes[block], end - block) == 0)
        continue;
      for (uint64_t at = block; at < end; at += reader.width)
        if (!agrees(&actual.bytes[at], &expected.bytes[at]) && numWrong++ == 0)
          first = at;
    }
  }
  if (numWrong == 0)
    return "";
  return llvm::formatv("{0}[{1}] is {2} instead of {3} ({4} of {5} elements differ)", expected.name,
                       first / reader.width, reader.spell(&actual.bytes[first]),
                       reader.spell(&expected.bytes[first]), numWrong,
                       countElements(ranges, reader.width));
}

std::string findDifference(llvm::ArrayRef<Output> actual, llvm::ArrayRef<Output> expected,
                           Extent extent, const Tolerance &tolerance) {
  for (const Output &wanted : expected) {
    const auto *found =
        llvm::find_if(actual, [&](auto &other) { return other.name == wanted.name; });
    if (found == actual.end())
      return wanted.name + " is not written";
    if (found->type != wanted.type || found->bytes.size() != wanted.bytes.size())
      return wanted.name + " has another type or size";
    if (std::string difference = compare(*found, wanted, extent, tolerance); !difference.empty())
      return difference;
  }
  return "";
}

} // namespace ridge::search
