// Turns what a search found out into points.

#pragma once

#include "autotune/report/analysis/Chart.h"
#include "autotune/search/Tuning.h"

namespace ridge::report {

enum class Depth : uint8_t {
  Figures,
  /// Also the tile map and the bottlenecks, which take a run of the front end.
  Source,
};

/// The winner, under the kernel's name. Throws `Error` if there is none.
Point describeWinner(const tuner::Tuning &tuning, const autotune::DeviceDescription &device,
                     Depth depth = Depth::Source);

/// Notes why a point stands above its roof, or why it could. The roof is for cold caches.
void explainExcess(Point &point, const autotune::DeviceDescription &device, bool hasColdCaches);

/// Every candidate, with the shortlist first.
Chart toChart(const tuner::Tuning &tuning, const autotune::DeviceDescription &device);

} // namespace ridge::report
