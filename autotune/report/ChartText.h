#pragma once

#include "autotune/report/Chart.h"

namespace ridge::report {

/// A small plot, a table, the intensity at each boundary, and advice.
std::string formatChart(const Chart &chart);

} // namespace ridge::report
