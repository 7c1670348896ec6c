#include "autotune/report/Chart.h"

#include "autotune/report/WhatIf.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::RooflinePoint;

/// Below this share of its roof, a point is not held back by either ceiling.
static constexpr double kLatencyShare = 0.3;
/// Below this share, tuning has more to offer than changing the work.
static constexpr double kNearShare = 0.6;
/// Each takes a run of the front end, and room in the page.
static constexpr size_t kMaxTileMaps = 256;

std::optional<double> Point::bytesAt(llvm::StringRef boundary) const {
  auto found = llvm::find_if(bytes, [&](const auto &entry) { return entry.first == boundary; });
  return found == bytes.end() ? std::nullopt : found->second;
}

std::optional<double> Point::intensity(llvm::StringRef boundary) const {
  std::optional<double> moved = bytesAt(boundary);
  return flops && moved ? std::optional(*flops / *moved) : std::nullopt;
}

Point Point::of(const search::Outcome &outcome) {
  const search::Prediction &model = *outcome.prediction;
  Point point{.name = outcome.config.str(),
              .flops = model.flops,
              .bytes = {model.bytes.begin(), model.bytes.end()},
              .pipe = model.pipe,
              .status = toString(outcome.status).str(),
              .notes = model.assumptions,
              .programsPerUnit = std::max(model.programsPerSm, 1)};
  point.bytes.emplace_back("requested", model.requestedBytes);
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

/// Gives tile maps to the first points, which are parallel to `outcomes`.
static void mapTiles(const search::Job &job, llvm::ArrayRef<const search::Outcome *> outcomes,
                     llvm::MutableArrayRef<Point> points) {
  // Candidates that differ only in their warps and stages share a map.
  std::vector<std::pair<const search::Call *, std::vector<Point *>>> groups;
  std::map<std::string, size_t> positions;
  for (auto [outcome, point] : llvm::zip_equal(outcomes, points)) {
    if (!outcome->prediction)
      continue;
    search::Config knobs = outcome->config;
    for (llvm::StringRef option : {search::kNumWarps, search::kNumStages})
      knobs.set(option, {});
    std::string key = knobs.str() + std::to_string(outcome->grid.numPrograms());
    auto [position, isNew] = positions.try_emplace(key, groups.size());
    if (isNew)
      groups.push_back({&job.candidates[outcome->candidate].call, {}});
    groups[position->second].second.push_back(&point);
  }
  parallelFor(std::min(groups.size(), kMaxTileMaps), [&](int64_t begin, int64_t end, unsigned) {
    for (const auto &[call, members] : llvm::ArrayRef(groups).slice(begin, end - begin)) {
      std::shared_ptr<const TileMap> tiles = TileMap::of(*job.kernel, *call);
      for (Point *point : members)
        point->tiles = tiles;
    }
  });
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
  if (tuning.best) {
    chart.points.front().status = "best";
    chart.points.front().isTuned = true;
  }
  mapTiles(tuning.job, outcomes, chart.points);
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

/// The cache that the point's traffic keeps busy the longest, and for how long.
static std::pair<llvm::StringRef, double> findBusiestCache(const DeviceDescription &device,
                                                           const Point &point) {
  std::pair<llvm::StringRef, double> busiest;
  for (const autotune::MemoryLevel &level : llvm::ArrayRef(device.memory).drop_back())
    if (double seconds = point.bytesAt(level.name).value_or(0) / level.bandwidth;
        seconds > busiest.second)
      busiest = {level.name, seconds};
  return busiest;
}

Verdict Chart::judge(const Point &point, const RooflinePoint &place) const {
  double seconds = point.seconds().value_or(place.seconds);
  if (place.seconds < device->launchSeconds && kLatencyShare * seconds < device->launchSeconds)
    return {"launch", "the work is shorter than a launch: batch it, or fuse it with a neighbour"};
  if (place.seconds < kLatencyShare * seconds) {
    if (auto [cache, busy] = findBusiestCache(*device, point); busy >= kLatencyShare * seconds)
      return {"memory", llvm::formatv("{0} sets the pace, not DRAM: load larger tiles, and use "
                                      "each for more arithmetic",
                                      cache.upper())};
    return {"latency", "neither ceiling is near: look at the number of programs, the tile sizes "
                       "and the width of accesses"};
  }
  bool isFar = !point.isTuned && place.seconds < kNearShare * seconds;
  std::string first = isFar ? "try other tile sizes; then " : "";
  if (place.isComputeBound)
    return {"compute", first + "do less arithmetic, or do it in a type with a higher peak"};
  if (seconds < place.seconds)
    return {"memory",
            "it beats DRAM's roof because its data stays in the caches: keep it so small"};
  return {"memory", first + "move fewer bytes: fuse it with a neighbour, or store a narrower type"};
}

std::string getLabel(size_t index) {
  return index < 26 ? std::string(1, static_cast<char>('a' + index)) : std::to_string(index + 1);
}

std::string shortenName(llvm::StringRef name) {
  static constexpr size_t kMaxLength = 40;
  name.consume_front("void ");
  std::string text =
      name.size() > kMaxLength ? name.take_front(kMaxLength - 3).str() + "..." : name.str();
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '?');
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

std::string describeCeilings(const DeviceDescription &device) {
  return llvm::formatv("{0} ({1}): {2} ceilings", device.name, device.product,
                       describeOrigin(device));
}

} // namespace ridge::report
