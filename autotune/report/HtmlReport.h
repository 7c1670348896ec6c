#pragma once

#include "autotune/report/Chart.h"

namespace ridge::report {

/// One interactive page that needs no other file and no network. The chart must have a device.
std::string writeHtml(const Chart &chart);

} // namespace ridge::report
