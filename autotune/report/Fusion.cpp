#include "autotune/report/Fusion.h"

#include "lib/core/Error.h"

namespace ridge::report {

SequenceCost SequenceCost::of(const Chart &chart, llvm::ArrayRef<Point> points) {
  SequenceCost cost;
  for (const Point &point : points) {
    std::optional<autotune::RooflinePoint> place = chart.place(point);
    if (!place)
      throw Error("cannot add up the launches, since the work or the DRAM traffic of '" +
                  point.name + "' is unknown");
    double atRoof = chart.device->launchSeconds + place->seconds;
    std::string source = point.seconds() ? point.secondsSource() : "at the roof";
    cost.source = cost.launches == 0 || source == cost.source ? source : "mixed";
    cost.launches += 1;
    cost.dramBytes += *point.dramBytes();
    cost.roofSeconds += atRoof;
    cost.seconds += point.seconds().value_or(atRoof);
  }
  return cost;
}

llvm::StringRef Fusion::winner() const {
  static constexpr double kRounding = 1e-12;
  return speedup() > 1 + kRounding ? "fused" : "separate";
}

Fusion Fusion::of(const Chart &chart) {
  llvm::ArrayRef<Point> points = chart.points;
  return {SequenceCost::of(chart, points.drop_back()), SequenceCost::of(chart, points.back())};
}

} // namespace ridge::report
