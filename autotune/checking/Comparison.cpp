#include "autotune/checking/Comparison.h"

#include "lib/reference/Numbers.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>

namespace ridge::tuner {

/// The root mean square is taken over about this many elements.
static constexpr uint64_t kScaleSamples = 1 << 14;
/// Stretches that plainly agree are skipped this many bytes at a time.
static constexpr uint64_t kBlockBytes = 4096;
/// At most this share of integers that are rounded from floats may be off by one. A wrong rounding
/// mode changes about half of them, and so is still caught.
static constexpr double kMaxRoundedShare = 0.25;

template <typename T>
static T readAs(const std::byte *element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

/// A test that vectorises. It fails for infinities and NaNs, which need a closer look.
template <typename Bits, typename Decoder>
static bool areAllClose(const std::byte *actual, const std::byte *expected, uint64_t bytes,
                        float absolute, float relative, Decoder toFloat) {
  unsigned numFar = 0;
  for (uint64_t at = 0; at < bytes; at += sizeof(Bits)) {
    float x = toFloat(readAs<Bits>(actual + at)), y = toFloat(readAs<Bits>(expected + at));
    numFar += !(std::abs(x - y) < absolute + relative * std::abs(y));
  }
  return numFar == 0;
}

namespace {

/// Reads the elements of one type quickly enough for buffers of many megabytes.
class ElementReader {
public:
  explicit ElementReader(ElementType type) : type(type), width(byteWidth(type)), format(type) {}

  uint64_t readBits(const std::byte *element) const {
    uint64_t bits = 0;
    std::memcpy(&bits, element, width);
    return bits;
  }

  double read(const std::byte *element) const {
    if (type == ElementType::F32)
      return readAs<float>(element);
    return isFloat(type) ? format.decode(readBits(element)) : decode(readBits(element), type);
  }

  /// Whether a quick test shows that two stretches agree.
  bool plainlyAgree(const std::byte *actual, const std::byte *expected, uint64_t bytes,
                    float absolute, float relative) const {
    if (std::memcmp(actual, expected, bytes) == 0)
      return true;
    if (type == ElementType::F32)
      return areAllClose<float>(actual, expected, bytes, absolute, relative, std::identity());
    return isFloat(type) && width == 2 &&
           areAllClose<uint16_t>(actual, expected, bytes, absolute, relative,
                                 [&](uint16_t bits) { return format.decodeNarrow(bits); });
  }

  std::string spell(const std::byte *element) const {
    if (type == ElementType::I64)
      return std::to_string(static_cast<int64_t>(readBits(element)));
    if (type == ElementType::U64)
      return std::to_string(readBits(element));
    return llvm::to_string(llvm::format(isFloat(type) ? "%.7g" : "%.0f", read(element)));
  }

  const ElementType type;
  const uint64_t width;

private:
  reference::FloatFormat format;
};

} // namespace

static std::vector<ByteRange> getRanges(const Output &output, ComparedParts parts) {
  uint64_t width = byteWidth(output.type);
  // A store through a cast pointer may cover a part of an element.
  std::vector<ByteRange> ranges;
  for (ByteRange range : parts == ComparedParts::All ? output.held : output.written)
    if (llvm::alignTo(range.begin, width) < llvm::alignDown(range.end, width))
      ranges.push_back({llvm::alignTo(range.begin, width), llvm::alignDown(range.end, width)});
  return ranges;
}

/// The typical size of the results. What the kernel left alone says nothing about them.
static double getRootMeanSquare(const Output &output, const ElementReader &reader) {
  std::vector<ByteRange> ranges =
      getRanges(output, output.written.empty() ? ComparedParts::All : ComparedParts::Written);
  // An odd step keeps the samples from all lying in the same few columns.
  uint64_t step = (countBytes(ranges) / reader.width / kScaleSamples | 1) * reader.width;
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

static std::string compare(const Output &actual, const Output &expected, ComparedParts parts,
                           const Tolerance &tolerance) {
  ElementReader reader(expected.type);
  double relative = isFloat(reader.type) ? *tolerance.relative : 0;
  double size = std::max(
      {getRootMeanSquare(expected, reader), expected.partialSumSize, actual.partialSumSize});
  double absolute = tolerance.absolute.value_or(relative * size);
  auto agrees = [&](const std::byte *a, const std::byte *e) {
    if (!isFloat(reader.type) && absolute == 0)
      return reader.readBits(a) == reader.readBits(e);
    double x = reader.read(a), y = reader.read(e);
    if (!std::isfinite(y))
      return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= absolute + relative * std::abs(y);
  };

  std::vector<ByteRange> ranges = getRanges(expected, parts);
  std::vector<ByteRange> blocks;
  for (ByteRange range : ranges)
    for (uint64_t at = range.begin; at < range.end; at += kBlockBytes)
      blocks.push_back({at, std::min(at + kBlockBytes, range.end)});

  std::mutex mutex;
  uint64_t numWrong = 0, first = UINT64_MAX;
  std::atomic<bool> areAllRoundings = actual.isRounded && !isFloat(reader.type);
  parallelFor(std::ssize(blocks), [&](int64_t begin, int64_t end, unsigned) {
    uint64_t numWrongHere = 0, firstHere = UINT64_MAX;
    for (auto [from, to] : llvm::ArrayRef(blocks).slice(begin, end - begin)) {
      if (reader.plainlyAgree(&actual.bytes[from], &expected.bytes[from], to - from, absolute,
                              relative))
        continue;
      for (uint64_t at = from; at < to; at += reader.width) {
        if (agrees(&actual.bytes[at], &expected.bytes[at]))
          continue;
        if (numWrongHere++ == 0)
          firstHere = at;
        if (areAllRoundings &&
            std::abs(reader.read(&actual.bytes[at]) - reader.read(&expected.bytes[at])) > 1)
          areAllRoundings = false;
      }
    }
    std::lock_guard lock(mutex);
    numWrong += numWrongHere;
    first = std::min(first, firstHere);
  });
  // A float with an error of e < 1 rounds the other way with a chance of about e.
  uint64_t numElements = countBytes(ranges) / reader.width;
  double share = std::min(*tolerance.relative * size, kMaxRoundedShare);
  if (numWrong <= (areAllRoundings ? std::ceil(share * numElements) : 0))
    return "";
  return llvm::formatv("{0}[{1}] is {2} instead of {3} ({4} of {5} elements differ)", expected.name,
                       first / reader.width, reader.spell(&actual.bytes[first]),
                       reader.spell(&expected.bytes[first]), numWrong, numElements);
}

std::string findDifference(llvm::ArrayRef<Output> actual, llvm::ArrayRef<Output> expected,
                           ComparedParts parts, const Tolerance &tolerance) {
  for (const Output &wanted : expected) {
    const auto *found =
        llvm::find_if(actual, [&](auto &other) { return other.name == wanted.name; });
    if (found == actual.end())
      return wanted.name + " is not written";
    if (found->type != wanted.type || found->bytes.size() != wanted.bytes.size())
      return wanted.name + " has another type or size";
    if (std::string difference = compare(*found, wanted, parts, tolerance); !difference.empty())
      return difference;
  }
  return "";
}

} // namespace ridge::tuner
