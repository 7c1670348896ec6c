#include "autotune/report/Chart.h"

#include "autotune/report/Units.h"

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::RooflinePoint;

/// Below this share of its roof, a point is not held back by either ceiling.
static constexpr double kLatencyShare = 0.3;

Point Point::of(const search::Outcome &outcome) {
  const search::Prediction &model = *outcome.prediction;
  Point point{.name = outcome.config.str(),
              .flops = model.flops,
              .bytes = {model.bytes.begin(), model.bytes.end()},
              .pipe = model.pipe,
              .status = toString(outcome.status).str(),
              .notes = model.assumptions};
  if (model.estimate > 0)
    point.estimate = model.estimate;
  if (outcome.timing) {
    point.time = outcome.timing->median;
    point.timeSource = "measured";
  }
  if (!outcome.reason.empty())
    point.notes.insert(point.notes.begin(), outcome.reason);
  return point;
}

Chart Chart::of(const search::Tuning &tuning, const DeviceDescription &device) {
  Chart chart{tuning.kernel + (tuning.problem.empty() ? "" : ", " + tuning.problem.str()), device};
  std::vector<const search::Outcome *> outcomes = tuning.getShortlist();
  for (const search::Outcome &outcome : tuning.outcomes)
    if (!outcome.isKept())
      outcomes.push_back(&outcome);
  for (const search::Outcome *outcome : outcomes)
    chart.points.push_back(outcome->prediction ? Point::of(*outcome)
                                               : Point{.name = outcome->config.str(),
                                                       .bytes = {{"dram", std::nullopt}},
                                                       .status = toString(outcome->status).str(),
                                                       .notes = {outcome->reason}});
  if (tuning.best)
    chart.points.front().status = "best";
  return chart;
}

autotune::Pipe Chart::getPipe(const Point &point) const {
  autotune::Pipe pipe = device->resolve(point.pipe);
  return device->peak[pipe] > 0 ? pipe : autotune::Pipe::F32;
}

std::optional<RooflinePoint> Chart::place(const Point &point) const {
  if (!device || !point.flops || !point.dramBytes())
    return std::nullopt;
  return autotune::placeOnRoofline(*point.flops, *point.dramBytes(), device->peak[getPipe(point)],
                                   device->dram().bandwidth);
}

Verdict Chart::judge(const Point &point, const RooflinePoint &place) const {
  std::optional<double> seconds = point.time ? point.time : point.estimate;
  if (place.seconds < device->launchSeconds &&
      kLatencyShare * seconds.value_or(0) < device->launchSeconds)
    return {"launch", "the work is shorter than a launch: batch it, or fuse it with a neighbour"};
  if (seconds && place.seconds < kLatencyShare * *seconds)
    return {"latency", "neither ceiling is near: look at the number of programs, the tile sizes "
                       "and the width of accesses"};
  if (place.isComputeBound)
    return {"compute", "do less arithmetic, or do it in a type with a higher peak"};
  return {"memory", "move fewer bytes: fuse it with a neighbour, or store a narrower type"};
}

/// Keeps what-if ceilings from passing as the device's own.
static void markAsChanged(DeviceDescription &device, const std::string &change) {
  device.product += ", with " + change;
  device.source = "changed by hand";
  device.isCalibrated = false;
}

void Chart::setPeak(double flopsPerSecond) {
  device->peak = {};
  device->peak[autotune::Pipe::F32] = flopsPerSecond;
  for (Point &point : points)
    point.estimate.reset();
  markAsChanged(*device, "a peak of " + formatQuantity(flopsPerSecond, "FLOP/s"));
}

void Chart::setBandwidth(double bytesPerSecond) {
  device->memory.back().bandwidth = bytesPerSecond;
  for (Point &point : points)
    point.estimate.reset();
  markAsChanged(*device, "DRAM at " + formatQuantity(bytesPerSecond, "B/s"));
}

DeviceDescription makePlainDevice(double peakFlops, double bandwidth) {
  DeviceDescription device{.name = "custom",
                           .product = formatQuantity(peakFlops, "FLOP/s") + ", " +
                                      formatQuantity(bandwidth, "B/s"),
                           .source = "given by hand",
                           .memory = {{.name = "dram", .bandwidth = bandwidth}}};
  device.peak[autotune::Pipe::F32] = peakFlops;
  return device;
}

} // namespace ridge::report
