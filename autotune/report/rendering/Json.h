// What all of Ridge's JSON has in common.

#pragma once

#include "autotune/roofline/Count.h"

#include "llvm/Support/JSON.h"

#include <cmath>

namespace ridge::report {

/// The value of "format". Keys may be added without a change to it.
inline constexpr int kJsonFormat = 1;

/// Null if the figure is unknown or infinite, which JSON cannot spell.
inline llvm::json::Value toJsonNumber(std::optional<double> value) {
  return value && std::isfinite(*value) ? llvm::json::Value(*value) : nullptr;
}

/// Text from a user's files need not be valid UTF-8.
inline llvm::json::Value toJsonText(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

/// The two ends of each count. An end is null if there is no limit.
inline llvm::json::Value toJsonRange(const autotune::WorkRange &range) {
  auto toEnds = [](const autotune::Count &count) {
    return llvm::json::Array{toJsonNumber(count.low), toJsonNumber(count.high)};
  };
  return llvm::json::Object{{"flops", toEnds(range.flops)},
                            {"distinct_bytes", toEnds(range.uniqueBytes)}};
}

/// An object with "format" and then the members that `write` adds, in their order.
inline std::string writeJsonDocument(llvm::function_ref<void(llvm::json::OStream &)> write) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream json(stream, /*IndentSize=*/1);
  json.object([&] {
    json.attribute("format", kJsonFormat);
    write(json);
  });
  return text + "\n";
}

} // namespace ridge::report
