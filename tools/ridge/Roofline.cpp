#include "tools/ridge/Commands.h"

#include "autotune/report/ChartText.h"
#include "autotune/report/HtmlReport.h"
#include "autotune/report/NcuProfile.h"
#include "autotune/report/Plot.h"
#include "autotune/search/TextFile.h"
#include "lib/compiler/Devices.h"

namespace ridge::cli {

using autotune::DeviceDescription;
using report::Chart;
using search::Config;
using search::Problem;

static std::optional<DeviceDescription> chooseCeilings(const RooflineRequest &request,
                                                       llvm::ArrayRef<report::NcuLaunch> launches) {
  if (request.device.empty() && request.files.empty()) {
    if (request.peak && request.bandwidth)
      return report::makePlainDevice(*request.peak, *request.bandwidth);
    // This machine's ceilings say nothing about a profile from elsewhere.
    if (const char *name = std::getenv("RIDGE_DEVICE"); !launches.empty() && !(name && *name))
      return report::findProfiledCard(launches.front());
  }
  Progress progress;
  return search::describe(chooseDevice(request.device),
                          {.progress = [&](const std::string &text) { progress.show(text); }});
}

/// The requests for the kernel files. Each takes those of the sizes that its problem has.
static std::vector<KernelRequest> splitByFile(const RooflineRequest &request, bool isGpu) {
  std::vector<KernelRequest> kernels;
  std::set<std::string> taken;
  for (const std::string &file : request.files) {
    KernelRequest &kernel = kernels.emplace_back(request.kernel);
    kernel.file = file;
    if (request.files.size() == 1)
      return kernels;
    kernel.sizes = {};
    Config known = kernel.loadProblem(isGpu).sizes();
    for (const auto &[name, value] : request.kernel.sizes) {
      if (known.find(name)) {
        kernel.sizes.set(name, value);
        taken.insert(name);
      }
    }
  }
  for (const std::string &name : request.kernel.sizes.names())
    if (!taken.contains(name))
      throw Error("none of the kernels' problems has a '" + name + "' to set");
  return kernels;
}

/// A kernel in the given configuration, or else in its best.
static report::Point placeKernel(const RooflineRequest &request, const KernelRequest &kernel) {
  search::Tuning tuning =
      tuneKernel(kernel, request.device, {}, request.measure ? Use::Run : Use::PredictOnly,
                 [&](const Problem &problem) {
                   return request.config.empty()
                              ? problem.enumerateSpace()
                              : std::vector{problem.getDefaultConfig(request.config)};
                 });
  if (!tuning.best)
    throw Error(tuning.describeFailure());
  if (request.measure && !tuning.isMeasured)
    throw UsageError("--measure needs a device that is present, and " + tuning.device + " is not");
  report::Point point = report::Point::of(tuning.outcomes[*tuning.best]);
  point.notes.insert(point.notes.begin(), tuning.problem.str() + " with " + point.name);
  point.name = tuning.kernel;
  point.status.clear();
  return point;
}

static Chart makeChart(const RooflineRequest &request) {
  std::vector<report::NcuLaunch> launches;
  if (!request.ncu.empty())
    launches = report::parseNcuTable(search::readTextFile(request.ncu, "profile"), request.ncu);
  Chart chart{"Roofline", chooseCeilings(request, launches)};
  if (!chart.device && (request.peak || request.bandwidth || request.flops ||
                        !request.html.empty() || !request.svg.empty()))
    throw UsageError("the profile does not name a card that is built in; give --device, or both "
                     "--peak and --bandwidth");

  for (const KernelRequest &kernel : splitByFile(request, chart.device && chart.device->isGpu()))
    chart.points.push_back(placeKernel(request, kernel));
  for (const report::NcuLaunch &launch : launches)
    chart.points.push_back(report::toPoint(launch));
  if (request.flops)
    chart.points.push_back({.name = "given",
                            .flops = request.flops,
                            .bytes = {{"dram", request.bytes}},
                            .pipe = request.pipe});

  bool isPlain =
      request.device.empty() && request.files.empty() && request.peak && request.bandwidth;
  if (request.peak && !isPlain)
    chart.setPeak(*request.peak);
  if (request.bandwidth && !isPlain)
    chart.setBandwidth(*request.bandwidth);
  return chart;
}

int runRoofline(const RooflineRequest &request) {
  if (request.files.empty() && request.ncu.empty() && !request.flops)
    throw UsageError(
        "there is nothing to place; give a kernel file, --ncu, or --flops and --bytes");
  Chart chart = makeChart(request);
  print(request.json ? report::toJson(chart) : report::formatChart(chart));

  std::vector<std::string> inputs = {request.ncu, request.device, request.kernel.workload};
  for (const std::string &file : request.files)
    llvm::append_range(inputs, KernelRequest{file}.getFiles());
  if (!request.html.empty())
    save(request.html, report::writeHtml(chart), inputs);
  if (!request.svg.empty())
    save(request.svg, report::plotAsSvg(chart), inputs);
  return 0;
}

} // namespace ridge::cli
