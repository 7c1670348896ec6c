#pragma once

#include "autotune/report/Chart.h"

namespace ridge::report {

/// The output of `ridge roofline`: a small plot, a table, and advice.
std::string formatChart(const Chart &chart);

/// The output of `ridge roofline --json`.
std::string toJson(const Chart &chart);
void writePointJson(llvm::json::OStream &json, const Chart &chart, const Point &point);

} // namespace ridge::report
