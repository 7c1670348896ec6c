#include "autotune/report/Units.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <cmath>

namespace ridge::report {

static constexpr std::array kPrefixes = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
static constexpr int kNoPrefix = 3;
/// From here up, a value rounds to the next power of ten in three digits.
static constexpr double kRoundsUp = 0.9995;

std::string formatNumber(double value) {
  if (!std::isfinite(value))
    return "-";
  int decimals = value == 0 ? 0 : 2 - std::floor(std::log10(std::abs(value) / kRoundsUp));
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*f", std::clamp(decimals, 0, 12), value);
  return text;
}

std::string formatQuantity(double value, llvm::StringRef unit) {
  if (!std::isfinite(value))
    return "-";
  // Nobody counts in kiloseconds or millibytes.
  double lowest = unit == "s" ? -kNoPrefix : 0;
  double highest = unit == "s" ? 0 : kPrefixes.size() - 1 - kNoPrefix;
  double power =
      value > 0 ? std::clamp(std::floor(std::log10(value / kRoundsUp) / 3), lowest, highest) : 0;
  return llvm::formatv("{0} {1}{2}", formatNumber(value / std::pow(1000, power)),
                       kPrefixes[static_cast<int>(power) + kNoPrefix], unit);
}

std::string formatRound(double value, llvm::StringRef unit) {
  std::string text = formatQuantity(value, unit);
  auto [number, suffix] = llvm::StringRef(text).split(' ');
  return ((number.contains('.') ? number.rtrim('0').rtrim('.') : number) + " " + suffix).str();
}

std::string formatPercent(double share) {
  if (!std::isfinite(share))
    return "-";
  return llvm::formatv(share < 0.0995 ? "{0:f1}%" : "{0:f0}%", share * 100);
}

std::string formatCount(int64_t count, llvm::StringRef singular, llvm::StringRef plural) {
  std::string noun = count == 1       ? singular.str()
                     : plural.empty() ? singular.str() + "s"
                                      : plural.str();
  return std::to_string(count) + " " + noun;
}

std::optional<double> parseQuantity(llvm::StringRef text, llvm::StringRef unit) {
  text = text.trim();
  if (!text.consume_back(unit) && unit.starts_with("FLOP"))
    text.consume_back_insensitive("FLOPS");
  double scale = 1;
  for (int power = 1; power + kNoPrefix < std::ssize(kPrefixes) && scale == 1; ++power)
    if (text.consume_back(kPrefixes[power + kNoPrefix]) || (power == 1 && text.consume_back("K")))
      scale = std::pow(1000, power);
  double value = 0;
  if (text.empty() || !llvm::to_float(text.rtrim(), value) || !(value >= 0) ||
      !std::isfinite(value * scale))
    return std::nullopt;
  return value * scale;
}

std::optional<double> parseSeconds(llvm::StringRef text) {
  text = text.trim();
  text.consume_back("s");
  double perSecond = text.consume_back("n")                                  ? 1e9
                     : text.consume_back("u") || text.consume_back("\u00B5") ? 1e6
                     : text.consume_back("m")                                ? 1e3
                                                                             : 1;
  std::optional<double> value = parseQuantity(text);
  return value ? std::optional(*value / perSecond) : std::nullopt;
}

} // namespace ridge::report
