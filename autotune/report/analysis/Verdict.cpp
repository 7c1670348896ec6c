#include "autotune/report/analysis/Verdict.h"

#include "autotune/report/Units.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::Pipe;
using llvm::formatv;
using llvm::StringRef;

/// A resource that is busy for less than this share of the time is not the bottleneck.
static constexpr double kBusyShare = 0.3;
/// A kernel is launch-bound if the launch overhead is at least this share of its time.
static constexpr double kLaunchShare = 0.5;
/// Above this share of the roof, tuning has little left to gain, so the advice is to change the
/// algorithm.
static constexpr double kNearShare = 0.7;
/// An estimate below this share of the measured time has missed the real bottleneck, so its
/// limiting resource is not reported.
static constexpr double kExplainedShare = 0.5;
/// No datasheet gives a cache's rate, so its time must exceed that at the roof by this factor.
static constexpr double kCacheMargin = 1.3;
/// Traffic beyond this multiple of the distinct bytes is worth a remark.
static constexpr double kNotableRepeats = 1.5;

/// For a launch whose work or ceilings are not all known. Nothing if the profile cannot say either.
static std::optional<Verdict> judgeByProfiler(const Conditions &profiled) {
  static constexpr double kLeastShare = 0.6;
  if (!profiled.smShare || !profiled.memoryShare)
    return std::nullopt;
  auto explain = [&](StringRef limit, StringRef advice) {
    return Verdict{limit, formatv("the profiler puts the SMs at {0} of their peak and memory at "
                                  "{1}: {2}",
                                  formatPercent(*profiled.smShare),
                                  formatPercent(*profiled.memoryShare), advice)};
  };
  if (std::max(profiled.smShare, profiled.memoryShare) < kLeastShare)
    return explain("latency", "look at the number of blocks, occupancy and the width of accesses");
  return profiled.smShare > profiled.memoryShare
             ? explain("compute", "issue fewer instructions, or use a faster pipe")
             : explain("memory", "move fewer bytes, and access them in whole sectors");
}

static std::string nameLevel(StringRef level) {
  return level == "shared" ? "shared memory" : level.upper();
}

static bool isComputing(StringRef limiter) {
  return limiter == "issue" ||
         llvm::any_of(autotune::kAllPipes, [&](Pipe pipe) { return limiter == toString(pipe); });
}

namespace {

class Judge {
public:
  Judge(const Chart &chart, const Point &point, const autotune::RooflinePoint &place)
      : device(*chart.device), point(point), place(place), pipe(chart.getPipe(point)),
        seconds(point.seconds().value_or(place.seconds)) {}

  Verdict run() const {
    Verdict verdict = decide();
    std::tie(verdict.ceiling, verdict.share) = findCeiling(verdict.limit);
    return verdict;
  }

private:
  Verdict decide() const {
    if (place.seconds < device.launchSeconds && kLaunchShare * seconds <= device.launchSeconds)
      return {"launch", "the work is shorter than a launch: batch it, or fuse it with a neighbour"};
    if (isNear())
      return {place.side(), place.isComputeBound ? raisePeak() : cutTraffic()};

    if (llvm::is_contained(llvm::make_second_range(point.flopsByType), std::nullopt))
      return judgeByProfiler(point.conditions)
          .value_or(Verdict{blame(findLimiter()).limit,
                            "some of its work is unknown, so it may be nearer the roof than this: "
                            "collect the missing metrics"});

    Verdict verdict = blame(findLimiter());
    if (!point.bottlenecks.empty()) {
      const Bottleneck &worst = point.bottlenecks.front();
      return {isFarBelow() ? worst.limit : verdict.limit, worst.advice};
    }
    if (point.isUntuned)
      verdict.advice += "; 'ridge tune' may find better tiles";
    else if (point.isTuned)
      verdict.advice += "; tuning found nothing better, so widen its space";
    return verdict;
  }

  std::pair<std::string, double> findCeiling(StringRef limit) const {
    if (limit == "launch")
      return {"the rate of one launch in " + formatSeconds(device.launchSeconds),
              device.launchSeconds / seconds};
    StringRef limiter = isNear() ? "" : findLimiter();
    const autotune::MemoryLevel *level = device.findLevel(limiter);
    if (limit == "memory" || (limit == "latency" && !place.isComputeBound)) {
      const autotune::MemoryLevel &slope = level && limit == "memory" ? *level : device.dram();
      return {nameLevel(slope.name) + "'s " + formatQuantity(slope.bandwidth, "B/s"),
              getBusySeconds(slope) / seconds};
    }
    // Under DRAM's slope, the peak of multiply-adds explains nothing.
    if (limit == "compute" && isComputing(limiter) &&
        (limiter != toString(pipe) || !place.isComputeBound) && point.limiterSeconds > 0)
      return {limiter == "issue" ? "the estimated rate of instruction issue"
                                 : "the " + limiter.str() + " pipe's estimated rate for its work",
              std::min(point.limiterSeconds / seconds, 1.0)};
    return {
        formatv("the {0} peak of {1}", toString(pipe), formatQuantity(place.peakFlops, "FLOP/s")),
        *point.flops / place.peakFlops / seconds};
  }

  bool isNear() const { return place.seconds + device.launchSeconds >= kNearShare * seconds; }
  bool isFarBelow() const { return place.seconds < kBusyShare * seconds; }

  /// How many times over `boundary` carries the launch's distinct bytes; 0 if that is unknown.
  double getRepeats(StringRef boundary) const {
    return point.distinctBytes > 0 ? point.bytesAt(boundary).value_or(0) / point.distinctBytes : 0;
  }

  /// Whether some cache holds at least half of the launch's data.
  bool fitsCaches() const {
    return llvm::any_of(device.memory, [&](const autotune::MemoryLevel &level) {
      return point.dramBytes() <= 2 * level.capacity;
    });
  }

  std::string cutTraffic() const {
    if (seconds < place.seconds && fitsCaches())
      return "it beats DRAM's roof because its data stays in the caches: keep it so small";
    if (kNearShare * place.seconds > seconds)
      return device.isCalibrated ? "it beats DRAM's roof by far: run 'ridge calibrate' again, "
                                   "while the machine is quiet"
                                 : "it beats DRAM's roof by far: check the device's bandwidth";
    if (double repeats = getRepeats("dram"); repeats >= kNotableRepeats)
      return formatv("DRAM moves the data {0} times over: use larger tiles, or order the programs "
                     "so that neighbours share what they load",
                     formatNumber(repeats));
    return "move fewer bytes: fuse it with a neighbour, or store a narrower type";
  }

  /// Names the next pipe up that the device has.
  std::string raisePeak() const {
    for (Pipe faster : {Pipe::F32, Pipe::TensorF16, Pipe::TensorF8}) {
      if (double gain = device.peak[faster] / device.peak[pipe]; gain > kNotableRepeats)
        return formatv("do less arithmetic, or {0} {1}, whose peak is {2} times as high",
                       isTensor(faster) && !isTensor(pipe) ? "write it as a tl.dot for" : "move to",
                       toString(faster), formatNumber(gain));
    }
    return "do less arithmetic: this device has no faster pipe";
  }

  double getBusySeconds(const autotune::MemoryLevel &level) const {
    return point.bytesAt(level.name).value_or(0) / level.bandwidth;
  }

  /// The resource that takes the most time: by the estimate, or else by the traffic.
  StringRef findLimiter() const {
    // Do not name a cache as the bottleneck if the chart shows its roof above DRAM's, which would
    // contradict the verdict.
    const autotune::MemoryLevel *level = device.findLevel(point.limiter);
    bool isBelowRoof =
        level && level != &device.dram() && getBusySeconds(*level) < kCacheMargin * place.seconds;
    if (!point.limiter.empty() && point.estimate >= kExplainedShare * seconds && !isBelowRoof)
      return point.limiter;
    StringRef limiter = isFarBelow() ? "latency" : place.isComputeBound ? toString(pipe) : "dram";
    double longest = std::max(kCacheMargin * place.seconds, kBusyShare * seconds);
    for (const autotune::MemoryLevel &cache : llvm::ArrayRef(device.memory).drop_back()) {
      if (double busy = getBusySeconds(cache); busy > longest) {
        longest = busy;
        limiter = cache.name;
      }
    }
    return limiter;
  }

  Verdict blame(StringRef limiter) const {
    // Of the ceilings that can be measured, DRAM's is still the nearest.
    if (isComputing(limiter) && !place.isComputeBound && !isFarBelow())
      return {"memory", "memory idles while it computes: move fewer bytes by fusing it with a "
                        "neighbour, or spend fewer instructions on each element"};
    if (limiter == "issue")
      return {
          "compute",
          "instructions around the arithmetic set the pace (addresses, masks, "
          "conversions, reductions and loops): give each iteration and each loaded tile more work"};
    if (limiter == toString(Pipe::Special))
      return {"compute", "special functions such as exp set the pace: compute fewer of them, and "
                         "multiply by a reciprocal where many values share a divisor"};
    for (Pipe busy : autotune::kAllPipes)
      if (limiter == toString(busy))
        return {"compute", blameArithmetic(busy)};
    if (limiter != "dram" && device.findLevel(limiter))
      return {"memory", blameCache(limiter)};
    // A CPU's ceiling is that of updates in place, of which a plain copy may reach only half.
    if (limiter == "dram" && !device.isGpu() && !isFarBelow())
      return {"memory", cutTraffic()};
    if (!isFarBelow())
      return {place.side(), "it waits for memory part of the time: keep more loads in flight, with "
                            "more programs, larger tiles or more stages"};
    if (device.isGpu() && point.programs > 0 && point.programs <= device.units)
      return {"latency", formatv("with {0} for {1} SMs, nothing runs while one waits: give each "
                                 "more warps or stages, or batch more work into the launch",
                                 formatCount(point.programs, "program"), device.units)};
    return {"latency", "neither ceiling is near: look at the number of programs, the tile sizes "
                       "and the width of accesses"};
  }

  std::string blameArithmetic(Pipe busy) const {
    if (pipe == Pipe::TensorF64 && busy == Pipe::F64)
      return formatv("Ridge runs fp64 dots on the ordinary pipe, which has {0} of this peak: "
                     "move to a narrower type if it is precise enough",
                     formatPercent(device.peak[busy] / device.peak[pipe]));
    if (isTensor(busy) || (point.isMostlyDots && busy == pipe))
      return formatv("the {0} pipe sets the pace, but waits between tiles: try larger tiles{1}",
                     toString(busy),
                     device.isGpu() ? ", a longer step along the inner axis, or more stages"
                                    : ", or a longer step along the inner axis");
    return formatv("the {0} pipe sets the pace, and only independent multiply-adds reach its peak: "
                   "spare exp and division, and shorten chains of dependent operations",
                   toString(busy));
  }

  std::string blameCache(StringRef cache) const {
    double repeats = getRepeats(cache);
    return formatv("{0} sets the pace, not DRAM{1}: load larger tiles, and use each for more "
                   "arithmetic",
                   nameLevel(cache),
                   repeats >= kNotableRepeats
                       ? ", by moving the data " + formatNumber(repeats) + " times over"
                       : "");
  }

  const autotune::DeviceDescription &device;
  const Point &point;
  autotune::RooflinePoint place;
  Pipe pipe;
  double seconds;
};

} // namespace

static std::string describeEnds(const autotune::Count &count, StringRef unit) {
  std::string low = formatQuantity(count.low, unit), high = formatQuantity(count.high, unit);
  return std::isinf(count.high) ? low + " or more" : low == high ? low : low + " to " + high;
}

std::string describeRange(const autotune::WorkRange &range) {
  return describeEnds(range.flops, "FLOP") + " on " + describeEnds(range.uniqueBytes, "B") +
         " of distinct data";
}

std::optional<Verdict> Verdict::of(const Chart &chart, const Point &point) {
  if (point.range)
    return Verdict{"unknown",
                   "it does " + describeRange(*point.range) +
                       ", by values that could not be followed: the figures are for what the notes "
                       "assume; if an index array is a meta tensor, pass a real one"};
  std::optional<autotune::RooflinePoint> place = chart.place(point);
  return place ? std::optional(Judge(chart, point, *place).run())
               : judgeByProfiler(point.conditions);
}

} // namespace ridge::report
