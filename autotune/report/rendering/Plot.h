// Still pictures of a chart that has a device, on logarithmic axes. Both draw one `Scene`, and mark
// a point with the letter that it has in the tables.

#pragma once

#include "autotune/report/analysis/Study.h"

namespace ridge::report {

std::string plotAsText(const Chart &chart);
/// It follows the viewer's light or dark scheme, and shows a sweep as a trail for each point.
std::string plotAsSvg(const Study &study);

} // namespace ridge::report
