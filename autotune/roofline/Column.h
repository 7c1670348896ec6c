#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace ridge::autotune {

/// One or more integers, with their least and greatest.
struct Column {
  std::vector<int64_t> values;
  int64_t min = INT64_MAX, max = INT64_MIN;

  template <typename GetValue>
  static Column generate(size_t size, GetValue getValue) {
    std::vector<int64_t> values(size);
    int64_t min = INT64_MAX, max = INT64_MIN;
    for (size_t i = 0; i < size; ++i) {
      int64_t value = values[i] = getValue(i);
      min = std::min(min, value);
      max = std::max(max, value);
    }
    return {std::move(values), min, max};
  }

  size_t size() const { return values.size(); }
  int64_t operator[](size_t i) const { return values[i]; }
};

using SharedColumn = std::shared_ptr<const Column>;

} // namespace ridge::autotune
