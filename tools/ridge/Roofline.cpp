#include "tools/ridge/Commands.h"

#include "autotune/report/ChartText.h"
#include "autotune/report/HtmlReport.h"
#include "autotune/report/NcuProfile.h"
#include "autotune/report/Plot.h"
#include "autotune/report/Units.h"
#include "autotune/search/TextFile.h"
#include "lib/compiler/Devices.h"

namespace ridge::cli {

using autotune::DeviceDescription;
using report::Chart;
using search::Config;
using search::Problem;

namespace {

struct RooflineRequest {
  std::vector<std::string> files;
  /// What the files share; its own `file` is not used.
  KernelRequest kernel;
  search::Config config;
  bool measure = false;
  std::string ncu;
  std::optional<double> flops, bytes;
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::string device;
  std::optional<double> peak, bandwidth;
  std::string html, svg;
  bool json = false;
};

} // namespace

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

static int runRoofline(const RooflineRequest &request) {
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

static autotune::Pipe parsePipe(const std::string &name) {
  std::vector<std::string> names;
  for (autotune::Pipe pipe : autotune::kAllPipes) {
    if (names.emplace_back(toString(pipe)) == name)
      return pipe;
  }
  throw Error("expected one of " + llvm::join(names, ", ") + suggestName(name, names));
}

static void addRooflineFlags(Command &command, RooflineRequest &request) {
  auto addQuantity = [&](const char *flag, const char *help, std::optional<double> &value,
                         bool mayBeZero) {
    return command.addParsed(flag, "N", help, [&value, mayBeZero](const std::string &text) {
      value = mayBeZero && report::parseQuantity(text) == 0.0 ? 0 : parsePositive(text);
    });
  };
  Flag files = command.addArgument("FILE", "Python files with kernels", request.files);
  addProblemFlags(command, request.kernel);
  addAssignments(command, "--config", "Set knobs (default: the best configuration)",
                 request.config);
  command.addSwitch("--measure", "Tune the kernels, and place their times", request.measure);
  for (const char *flag :
       {"--kernel-name", "--workload", "--set", "--disable", "--config", "--measure"})
    command.getFlag(flag).needs(files);

  command.addText("--ncu", "FILE", "Place the launches in a CSV export of Nsight Compute",
                  request.ncu);
  Flag flops = addQuantity("--flops", "Place this much work", request.flops, true);
  flops.needs(addQuantity("--bytes", "Its DRAM traffic", request.bytes, true).needs(flops));
  command
      .addParsed("--pipe", "PIPE", "Its kind: fp32 (the default), tensor_fp16, ...",
                 [&](const std::string &name) { request.pipe = parsePipe(name); })
      .needs(flops);
  addDeviceFlag(command, request.device);
  addQuantity("--peak", "Replace the peak, in FLOP/s, as in 100T", request.peak, false);
  addQuantity("--bandwidth", "Replace DRAM's bandwidth, in bytes/s", request.bandwidth, false);
  addHtmlFlag(command, request.html);
  command.addText("--svg", "FILE", "Also write the chart as SVG", request.svg);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge roofline kernels/*.py --device h100-sxm --html roofline.html
  ridge roofline --ncu profile.csv --device a100-sxm-80gb
  ridge roofline --flops 20G --bytes 1G --peak 100T --bandwidth 1T)");
}

void addRooflineCommand(Command &program) {
  program.addCommand("roofline", "Place kernels or profiled launches under the roof",
                     addRooflineFlags, runRoofline);
}

} // namespace ridge::cli
