#include "autotune/report/analysis/Subject.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/TuningChart.h"
#include "autotune/search/ProblemTuning.h"
#include "autotune/search/Tuner.h"
#include "autotune/workloads/Problem.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace ridge::report {

using llvm::formatv;
using llvm::StringRef;
using tuner::Config;
using tuner::Formula;
using tuner::Problem;

namespace {

class KernelSubject final : public Subject {
public:
  explicit KernelSubject(KernelSource source) : source(std::move(source)) {}

  std::vector<std::string> getSizeNames(bool isGpu) const override {
    return load({}, isGpu).sizes().names();
  }

  Point place(const Scenario &scenario, const Config &sizes, Effort effort) override {
    Problem problem = load(sizes, scenario.device.isGpu());
    std::vector<Config> configs = chooseConfigs(problem, scenario.device.target, effort);
    Device *device = scenario.isBaseline ? source.device : nullptr;
    if (device)
      problem.allocate(*device);
    tuner::Job job = problem.makeJob(configs);
    for (tuner::Candidate &candidate : job.candidates)
      candidate.call.options.disabled.insert(source.disabled.begin(), source.disabled.end());

    // A timed search uses the real device's ceilings, since hypothetical ones would prune by wrong
    // bounds.
    tuner::Tuning tuning =
        device ? tuner::tune(job, *device, {.progress = source.progress})
               : tuner::tune(job, nullptr, scenario.device,
                             {.caches = autotune::CacheState::Cold, .assemblesShortlist = false});
    Point point = describeWinner(tuning, scenario.device,
                                 effort == Effort::WholeSpace ? Depth::Source : Depth::Figures);
    if (scenario.isBaseline)
      for (const tuner::Outcome *outcome : tuning.getShortlist())
        if (!llvm::is_contained(finalists, outcome->config))
          finalists.push_back(outcome->config);

    point.isUntuned = !source.config.empty();
    if (!scenario.allowsEstimates)
      point.estimate.reset();
    return point;
  }

private:
  Problem load(const Config &sizes, bool isGpu) const {
    return Problem::load(source.file, source.kernelName, source.workload, sizes, isGpu);
  }

  std::vector<Config> chooseConfigs(const Problem &problem, Target target, Effort effort) const {
    if (!source.config.empty())
      return {problem.getDefaultConfig(source.config)};
    static constexpr size_t kLargeSpace = 100;
    std::vector<Config> space = tuner::listCandidates(problem, target);
    if (effort == Effort::WholeSpace || space.size() < kLargeSpace)
      return space;
    std::vector<Config> nearby = finalists;
    std::erase_if(nearby, [&](const Config &config) { return !llvm::is_contained(space, config); });
    return nearby.empty() ? space : nearby;
  }

  KernelSource source;
  std::vector<Config> finalists;
};

class GivenWork final : public Subject {
public:
  GivenWork(StringRef text, const std::string &origin, std::string defaultName)
      : name(std::move(defaultName)) {
    for (StringRef part : splitAtCommas(text))
      read(part, origin);
    if (!figures.contains("flops") || !figures.contains("bytes"))
      throw Error("expected both flops= and bytes=, as in 'flops=2*N,bytes=12*N'");
  }

  std::vector<std::string> getSizeNames(bool) const override {
    std::vector<std::string> names;
    for (const Formula &formula : llvm::make_second_range(figures))
      llvm::append_range(names, formula.getNames());
    return names;
  }

  Point place(const Scenario &scenario, const Config &sizes, Effort) override {
    Point point{.name = name,
                .flops = evaluate("flops", sizes),
                .bytes = {{"dram", evaluate("bytes", sizes)}},
                .pipe = pipe};
    std::optional<double> peak = evaluate("peak", sizes), bandwidth = evaluate("bandwidth", sizes);
    if (peak || bandwidth) {
      const autotune::DeviceDescription &device = scenario.device;
      auto attain = [](std::optional<double> rate, double ceiling) {
        return std::min(rate.value_or(ceiling), ceiling);
      };
      point.estimate = device.launchSeconds +
                       autotune::placeOnRoofline(*point.flops, *point.dramBytes(),
                                                 attain(peak, device.peak[device.resolve(pipe)]),
                                                 attain(bandwidth, device.dram().bandwidth))
                           .seconds;
    }
    return point;
  }

private:
  void read(StringRef part, const std::string &origin) {
    static const std::vector<std::string> kKeys = {"flops",     "bytes", "peak",
                                                   "bandwidth", "pipe",  "name"};
    StringRef key = part.split('=').first.trim(), value = part.split('=').second.trim();
    if (!llvm::is_contained(kKeys, key) || value.empty())
      throw Error(formatv("expected KEY=VALUE with a key among {0}, but found '{1}'{2}",
                          llvm::join(kKeys, ", "), part, suggestName(key, kKeys)));
    if (key == "name")
      name = value;
    else if (key == "pipe")
      pipe = parsePipe(value);
    else if (std::optional<double> quantity = parseQuantity(value))
      figures[key.str()] = {.location = {origin}, .literal = {*quantity}};
    else
      figures[key.str()] = Formula::parse(value, {origin});
  }

  std::optional<double> evaluate(const std::string &key, const Config &sizes) const {
    auto found = figures.find(key);
    if (found == figures.end())
      return std::nullopt;
    double value = found->second.evaluateNumber(sizes);
    bool isRate = key == "peak" || key == "bandwidth";
    if (!std::isfinite(value) || value < 0 || (isRate && value == 0))
      throw found->second.error(formatv("{0} is {1}; it must be positive", key, value));
    return value;
  }

  std::string name;
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::map<std::string, Formula> figures;
};

class FixedSubject final : public Subject {
public:
  explicit FixedSubject(Point point) : point(std::move(point)) {}

  std::vector<std::string> getSizeNames(bool) const override { return {}; }

  Point place(const Scenario &scenario, const Config &, Effort) override {
    Point placed = point;
    if (!scenario.isBaseline) {
      placed.time.reset();
      placed.conditions = {};
    }
    return placed;
  }

private:
  Point point;
};

} // namespace

std::unique_ptr<Subject> makeKernelSubject(KernelSource source) {
  return std::make_unique<KernelSubject>(std::move(source));
}

std::unique_ptr<Subject> parseGivenWork(StringRef text, const std::string &origin,
                                        std::string defaultName) {
  return std::make_unique<GivenWork>(text, origin, std::move(defaultName));
}

std::unique_ptr<Subject> makeFixedSubject(Point point) {
  return std::make_unique<FixedSubject>(std::move(point));
}

autotune::Pipe parsePipe(StringRef name) {
  std::vector<std::string> names;
  for (autotune::Pipe pipe : autotune::kAllPipes)
    if (names.emplace_back(toString(pipe)) == name)
      return pipe;
  throw Error("expected one of " + llvm::join(names, ", ") + suggestName(name, names));
}

} // namespace ridge::report
