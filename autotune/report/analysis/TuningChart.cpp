#include "autotune/report/analysis/TuningChart.h"

#include "autotune/report/Units.h"
#include "autotune/roofline/CpuWork.h"
#include "lib/core/Error.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/ADT/MapVector.h"

namespace ridge::report {

using autotune::DeviceDescription;
using tuner::Outcome;

/// Inspecting a configuration runs the front end, and its tile map makes the page larger.
static constexpr size_t kMaxInspections = 256;

static Point toPoint(const Outcome &outcome) {
  Point point{.name = outcome.config.str(),
              .bytes = {{"dram", std::nullopt}},
              .status = toString(outcome.status).str(),
              .reason = outcome.reason,
              .programs = outcome.grid.numPrograms()};
  if (outcome.timing) {
    point.time = outcome.timing->median;
    point.timeSource = "measured";
  }
  if (const std::optional<tuner::Prediction> &model = outcome.prediction) {
    point.flops = model->flops;
    point.bytes = {model->bytes.begin(), model->bytes.end()};
    point.bytes.emplace_back("requested", model->requestedBytes);
    point.pipe = model->pipe;
    point.estimate = model->estimate > 0 ? std::optional(model->estimate) : std::nullopt;
    point.limiter = model->limit;
    point.limiterSeconds = model->limitSeconds;
    point.programsPerUnit = std::max(model->programsPerSm, 1);
    point.notes = model->assumptions;
    point.range = model->range;
  }
  return point;
}

/// All of `points` have the IR and the launch of `call`.
static void inspect(const tuner::Job &job, const tuner::Call &call, const DeviceDescription &device,
                    llvm::ArrayRef<Point *> points) {
  CompileOptions onTarget = call.options;
  onTarget.target = device.target;
  KernelModule module(*job.kernel, call.signature, onTarget);
  module.optimise();
  Launch launch = call.toLaunch();
  autotune::WorkAnalysis work(module.function(), launch, job.indexArrays.get());
  std::shared_ptr<const TileMap> tiles = TileMap::of(work, launch);
  double dotFlops = 0;
  for (const autotune::ComputeWork &compute : work.getComputeWork())
    if (mlir::isa<DotOp>(compute.op))
      dotFlops += compute.useful.expected;
  Chart roof{.device = device};
  std::optional<autotune::CpuWork> planned;
  for (Point *point : points) {
    point->tiles = tiles;
    point->distinctBytes = work.getCounts().uniqueBytes.expected;
    point->isMostlyDots = 2 * dotFlops > point->flops;
    double seconds = roof.place(*point)->seconds;
    point->bottlenecks = findBottlenecks(work, work, device, seconds);
    // The CPU's back end mends some of them itself, as by joining small tiles.
    if (!device.isGpu() && !point->bottlenecks.empty()) {
      if (!planned)
        planned.emplace(module.unoptimisedModule(), work, onTarget, device.units);
      point->bottlenecks = findBottlenecks(work, planned->get(), device, seconds);
    }
  }
}

/// `outcomes` is parallel to the chart's points, of which the first come first.
static void inspectAll(const tuner::Job &job, llvm::ArrayRef<const Outcome *> outcomes,
                       Chart &chart) {
  // Candidates that differ only in their warps and stages share their IR.
  struct Group {
    const tuner::Call *call = nullptr;
    std::vector<Point *> points;
  };
  llvm::MapVector<std::string, Group, llvm::StringMap<unsigned>> groups;
  for (auto [outcome, point] : llvm::zip_equal(outcomes, chart.points)) {
    if (!outcome->prediction)
      continue;
    tuner::Config knobs = outcome->config;
    for (llvm::StringRef option : {tuner::kNumWarps, tuner::kNumStages})
      knobs.set(option, {});
    Group &group = groups[knobs.str() + std::to_string(outcome->grid.numPrograms())];
    group.call = &job.candidates[outcome->candidate].call;
    group.points.push_back(&point);
  }
  parallelFor(std::min(groups.size(), kMaxInspections), [&](int64_t begin, int64_t end, unsigned) {
    for (const auto &[key, group] : groups.getArrayRef().slice(begin, end - begin))
      inspect(job, *group.call, *chart.device, group.points);
  });
}

void explainExcess(Point &point, const DeviceDescription &device, bool hasColdCaches) {
  std::optional<autotune::RooflinePoint> place = Chart{.device = device}.place(point);
  if (!place || place->seconds == 0)
    return;
  bool mayUseCaches = !hasColdCaches && !place->isComputeBound;
  std::string cache = findCacheHolding(device, *point.dramBytes());
  if (mayUseCaches && !cache.empty()) {
    point.notes.push_back("its data fits in " + cache +
                          ", and its time is for warm caches, so DRAM's roof does not bind it");
    return;
  }
  if (point.seconds().value_or(place->seconds) >= place->seconds)
    return;
  if (point.range)
    point.notes.emplace_back("it stands above its roof, so its data makes less work than assumed");
  else if (mayUseCaches)
    point.notes.emplace_back("its time is for warm caches, which keep a part of its data, so it "
                             "can stand above DRAM's roof");
  else if (place->isComputeBound)
    point.notes.emplace_back("it stands above its roof: the device runs faster than its stated "
                             "peak, or the compiler saves some of the arithmetic");
  else
    point.notes.emplace_back("it stands above DRAM's roof, which it can as the caches still hold "
                             "a part of its output when it ends");
}

Point describeWinner(const tuner::Tuning &tuning, const DeviceDescription &device, Depth depth) {
  if (!tuning.best)
    throw tuning.describeFailure();
  const Outcome &best = tuning.outcomes[*tuning.best];
  Point point = toPoint(best);
  std::string call = tuning.problem.str();
  call += (call.empty() || point.name.empty() ? "" : " with ") + point.name;
  if (!call.empty())
    point.notes.insert(point.notes.begin(), call);
  point.name = tuning.kernel;
  point.status.clear();
  point.isTuned = tuning.outcomes.size() > 1;
  explainExcess(point, device, tuning.hasColdCaches);
  if (depth == Depth::Source)
    inspect(tuning.job, tuning.job.candidates[best.candidate].call, device, &point);
  return point;
}

/// Why a candidate of the shortlist did not win.
static std::string explainLoss(const Outcome &outcome, const Point &point, const Point &winner) {
  double excess = point.seconds().value_or(NAN) / winner.seconds().value_or(NAN) - 1;
  return point.secondsSource() + " " + formatPercent(excess) + " slower" +
         (outcome.isTied ? ", within the noise" : " than the best");
}

Chart toChart(const tuner::Tuning &tuning, const DeviceDescription &device) {
  Chart chart{tuning.kernel + (tuning.problem.empty() ? "" : ", " + tuning.problem.str()), device};
  std::vector<const Outcome *> outcomes = tuning.getShortlist();
  for (const Outcome &outcome : tuning.outcomes)
    if (!outcome.isKept())
      outcomes.push_back(&outcome);
  for (const Outcome *outcome : outcomes)
    chart.points.push_back(toPoint(*outcome));
  if (tuning.best) {
    Point &winner = chart.points.front();
    winner.status = "best";
    winner.reason = tuning.isMeasured ? "the shortest time" : "the lowest estimate";
    winner.isTuned = outcomes.size() > 1;
    explainExcess(winner, device, tuning.hasColdCaches);
    for (auto [outcome, point] : llvm::zip_equal(outcomes, chart.points))
      if (outcome->isKept() && point.reason.empty())
        point.reason = explainLoss(*outcome, point, winner);
  }
  inspectAll(tuning.job, outcomes, chart);
  return chart;
}

} // namespace ridge::report
