#pragma once

#include "autotune/report/analysis/Chart.h"

namespace ridge::report {

/// What limits a point, and the next thing to try.
struct Verdict {
  /// "memory", "compute", "latency" or "launch"; "unknown" if the counts are only a range.
  llvm::StringRef limit;
  std::string advice;
  /// The ceiling that it rests on, as in "DRAM's 2.04 TB/s", and the share of it that the point
  /// reaches. Empty where only a profiler has judged.
  std::string ceiling;
  double share = 0;

  /// Nothing if the point has no place on the chart, and no profiler has judged it.
  static std::optional<Verdict> of(const Chart &chart, const Point &point);
};

/// "1.00 MFLOP to 4.00 MFLOP on 2.00 MB or more of distinct data"
std::string describeRange(const autotune::WorkRange &range);

} // namespace ridge::report
