#include "autotune/report/Scene.h"

namespace ridge::report {

void Axis::cover(double value) {
  static constexpr double kMostDecades = 30, kMargin = 0.25;
  double decade = std::clamp(std::log10(value), -kMostDecades, kMostDecades);
  low = std::min(low, decade - kMargin);
  high = std::max(high, decade + kMargin);
}

void Axis::widenToDecades() {
  low = std::floor(low);
  high = std::ceil(high);
}

Scene::Scene(const Chart &chart) : bandwidth(chart.device->dram().bandwidth) {
  marks = add(chart);
  if (peaks.empty())
    addRoof(chart.device->peak[autotune::Pipe::F32], autotune::Pipe::F32);
}

void Scene::addRoof(double peak, autotune::Pipe pipe) {
  // So much of the slope and of the flat roof shows at least.
  static constexpr double kLeastReach = 10;
  peaks.try_emplace(peak, pipe);
  x.cover(peak / bandwidth / kLeastReach);
  x.cover(peak / bandwidth * kLeastReach);
  y.cover(peak);
  y.cover(peak / kLeastReach);
}

std::vector<Scene::Mark> Scene::add(const Chart &chart) {
  std::vector<Mark> added;
  for (auto [index, point] : llvm::enumerate(chart.points)) {
    std::optional<autotune::RooflinePoint> place = chart.place(point);
    if (!place || !std::isnormal(place->intensity))
      continue;
    double rate = *point.flops / point.seconds().value_or(place->seconds);
    added.push_back({index, place->intensity, rate, place->attainableFlops, point.time.has_value(),
                     place->isComputeBound});
    addRoof(place->peakFlops, chart.getPipe(point));
    x.cover(place->intensity);
    y.cover(rate);
  }
  return added;
}

} // namespace ridge::report
