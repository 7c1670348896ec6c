// Turns the metrics of profiled launches into points on a roofline.

#pragma once

#include "autotune/report/Chart.h"
#include "autotune/report/NcuTable.h"

namespace ridge::report {

/// A figure that the launch lacks is unknown, and a note names the metric to collect. `device`
/// gives the peak, and may be null.
Point toPoint(const NcuLaunch &launch, const autotune::DeviceDescription *device);

/// The built-in card that the profile was taken on, if it names exactly one.
std::optional<autotune::DeviceDescription> findProfiledCard(const NcuLaunch &launch);

} // namespace ridge::report
