#include "autotune/workloads/InitialData.h"

#include "autotune/workloads/Routing.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

namespace ridge::tuner {

using llvm::formatv;

/// Rounding to a narrow float is slow, so such buffers draw from this many rounded samples.
static constexpr size_t kPaletteSize = 1 << 16;
/// Default integers are small, so that they neither overflow sums nor index far.
static constexpr int64_t kDefaultIntegerLimit = 8;

namespace {

class Filler {
public:
  Filler(const BufferLayout &layout, std::byte *data)
      : layout(layout), data(data), seed(llvm::xxh3_64bits(layout.name)) {}

  void fillUniform(double low, double high) {
    fillReal([=](uint64_t bits) { return low + (high - low) * toUnit(bits); });
  }

  void fillNormal(double mean, double deviation) {
    fillReal([=](uint64_t bits) {
      double radius = std::sqrt(-2 * std::log1p(-toUnit(bits)));
      return mean + deviation * radius * std::cos(2 * std::numbers::pi * toUnit(mix(bits)));
    });
  }

  void fillIntegers(int64_t low, int64_t high, bool isSorted) {
    uint64_t width = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    auto sample = [&](int64_t i) { return static_cast<int64_t>(low + random(i) % width); };
    if (!isSorted)
      return fill([&](int64_t i) { return encodeInteger(sample(i)); });
    std::vector<int64_t> values(layout.span);
    for (auto [i, value] : llvm::enumerate(values))
      value = sample(i);
    llvm::sort(values);
    fill([&](int64_t i) { return encodeInteger(values[i]); });
  }

  void fillPermutation() {
    std::vector<int64_t> values(layout.span);
    std::iota(values.begin(), values.end(), 0);
    for (size_t i = 1; i < values.size(); ++i)
      std::swap(values[i], values[random(i) % (i + 1)]);
    fill([&](int64_t i) { return encodeInteger(values[i]); });
  }

  /// `values`, and then `rest` to the end.
  void fillTable(const Formula &init, llvm::ArrayRef<int64_t> values, int64_t rest) {
    if (std::ssize(values) > layout.span)
      throw init.error(formatv("this table has {0} entries, but '{1}' holds only {2}",
                               values.size(), layout.name, layout.span));
    fill([&](int64_t i) { return encodeInteger(i < std::ssize(values) ? values[i] : rest); });
  }

  void fillFormula(const Formula &formula, Config scope) {
    auto evaluate = [&] {
      return isFloat(layout.type) ? encode(formula.evaluateNumber(scope), layout.type)
                                  : encodeInteger(formula.evaluateInteger(scope));
    };
    if (!llvm::is_contained(formula.getNames(), "i"))
      return fill([bits = evaluate()](int64_t) { return bits; });
    for (int64_t i = 0; i < layout.span; ++i) {
      scope.set("i", {i});
      store(i, evaluate());
    }
  }

private:
  /// SplitMix64's output function.
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  static double toUnit(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

  uint64_t random(uint64_t position) const { return mix(seed + position * 0x9E3779B97F4A7C15); }

  uint64_t encodeInteger(int64_t value) const {
    if (isFloat(layout.type) || layout.type == ElementType::I1)
      return encode(static_cast<double>(value), layout.type);
    return value;
  }

  void store(int64_t i, uint64_t bits) {
    // The commonest size becomes a single move.
    if (width == sizeof(float))
      std::memcpy(data + i * width, &bits, sizeof(float));
    else
      std::memcpy(data + i * width, &bits, width);
  }

  template <typename Generator>
  void fill(Generator generate) {
    parallelFor(layout.span, [&](int64_t begin, int64_t end, unsigned) {
      for (int64_t i = begin; i < end; ++i)
        store(i, generate(i));
    });
  }

  template <typename Distribution>
  void fillReal(Distribution sample) {
    if (layout.type == ElementType::F32)
      return fill([&](int64_t i) {
        return std::bit_cast<uint32_t>(static_cast<float>(sample(random(i))));
      });
    if (width > 2 || static_cast<size_t>(layout.span) <= kPaletteSize)
      return fill([&](int64_t i) { return encode(sample(random(i)), layout.type); });
    std::vector<uint16_t> palette(kPaletteSize);
    for (auto [i, bits] : llvm::enumerate(palette))
      bits = encode(sample(random(~i)), layout.type);
    fill([&](int64_t i) { return palette[random(i) % kPaletteSize]; });
  }

  const BufferLayout &layout;
  std::byte *data;
  uint64_t seed;
  size_t width = byteWidth(layout.type);
};

} // namespace

/// Returns false if `init` is not a call of a distribution.
static bool fillFromDistribution(Filler &filler, const Formula &init, const Config &names) {
  static const std::vector<std::string> kDistributions = {
      "uniform",      "normal",         "integers",      "sorted_integers", "permutation",
      "routed_pairs", "routed_experts", "routed_length", "routed_blocks"};
  if (init.kind != Formula::Kind::Call && init.kind != Formula::Kind::Name)
    return false;
  if (!llvm::is_contained(kDistributions, init.text)) {
    if (std::string hint = suggestName(init.text, kDistributions);
        !hint.empty() && !names.find(init.text))
      throw init.error(formatv("unknown distribution '{0}'{1}", init.text, hint));
    return false;
  }

  const std::vector<Formula> &operands = init.operands;
  if (init.text == "permutation") {
    if (!operands.empty())
      throw init.error("permutation takes no arguments");
    filler.fillPermutation();
    return true;
  }
  if (init.text.starts_with("routed_")) {
    Routing routing = Routing::of(init, names);
    if (init.text == "routed_pairs")
      filler.fillTable(init, routing.pairs, routing.padding);
    else if (init.text == "routed_experts")
      filler.fillTable(init, routing.experts, 0);
    else
      filler.fillTable(init, {},
                       std::ssize(init.text == "routed_length" ? routing.pairs : routing.experts));
    return true;
  }
  if (operands.size() != 2)
    throw init.error(
        formatv("{0} takes two arguments: {1}", init.text,
                init.text == "normal" ? "the mean and the deviation" : "low and high"));
  if (init.text == "uniform") {
    filler.fillUniform(operands[0].evaluateNumber(names), operands[1].evaluateNumber(names));
  } else if (init.text == "normal") {
    filler.fillNormal(operands[0].evaluateNumber(names), operands[1].evaluateNumber(names));
  } else {
    int64_t low = operands[0].evaluateInteger(names), high = operands[1].evaluateInteger(names);
    if (low >= high)
      throw init.error(formatv("no integer is at least {0} and below {1}", low, high));
    filler.fillIntegers(low, high, init.text == "sorted_integers");
  }
  return true;
}

std::unique_ptr<HostBuffer> makeInitialData(const BufferLayout &layout,
                                            const std::optional<Formula> &init,
                                            const Config &names) {
  auto buffer = std::make_unique<HostBuffer>(layout.bytes());
  Filler filler(layout, buffer->data());
  if (!init && isFloat(layout.type))
    filler.fillUniform(-1, 1);
  else if (!init)
    filler.fillIntegers(0, layout.type == ElementType::I1 ? 2 : kDefaultIntegerLimit, false);
  else if (!fillFromDistribution(filler, *init, names))
    filler.fillFormula(*init, names);
  return buffer;
}

} // namespace ridge::tuner
