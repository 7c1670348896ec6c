// Figures as people read and type them. Prefixes are decimal throughout.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace ridge::report {

/// Three significant digits and no exponent: "0.167", "20.0", "1365". "-" if it is not finite.
std::string formatNumber(double value);
/// With a prefix: "6.10 ms", "989 TFLOP/s", "12.6 MB".
std::string formatQuantity(double value, llvm::StringRef unit);
inline std::string formatSeconds(double seconds) { return formatQuantity(seconds, "s"); }
/// The same for a round figure, without zeros after the point: "1 TFLOP/s".
std::string formatRound(double value, llvm::StringRef unit);
/// A share as "76%", or "0.4%" if it is small.
std::string formatPercent(double share);
/// "1 launch", "3 launches". The plural is the singular with an s, unless it is given.
std::string formatCount(int64_t count, llvm::StringRef singular, llvm::StringRef plural = {});

/// Reads a finite number that is not negative, with an optional prefix: "2.5e9", "100T", "900 G".
/// It may end in `unit`, if one is given: "900 GB/s".
std::optional<double> parseQuantity(llvm::StringRef text, llvm::StringRef unit = {});
/// Reads a time that is not negative: "5us", "0.3 ms", "2e-6".
std::optional<double> parseSeconds(llvm::StringRef text);

} // namespace ridge::report
