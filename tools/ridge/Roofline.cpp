#include "tools/ridge/Commands.h"

#include "autotune/device/Cards.h"
#include "autotune/report/Units.h"
#include "autotune/report/profiles/NcuProfile.h"
#include "autotune/report/rendering/HtmlReport.h"
#include "autotune/report/rendering/Plot.h"
#include "autotune/report/rendering/StudyJson.h"
#include "autotune/report/rendering/StudyText.h"
#include "lib/compiler/Devices.h"
#include "lib/core/TextFile.h"

namespace ridge::cli {

using report::Change;
using report::Scenario;
using report::Study;

namespace {

struct RooflineRequest {
  std::vector<std::string> files;
  /// What the files share; its own `file` is not used.
  KernelRequest kernel;
  tuner::Config config;
  bool measure = false;
  std::string ncu;
  std::optional<double> flops, bytes;
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::vector<std::string> works;
  /// A kernel file, or work by hand.
  std::string fused;
  std::string device;
  report::WhatIf changes;
  std::vector<report::WhatIf> whatIfs;
  std::optional<report::SizeRange> sweep;
  std::string html, svg;
  bool json = false;

  bool fusesFile() const { return !fused.empty() && !llvm::StringRef(fused).contains("bytes="); }
  bool hasKernels() const { return !files.empty() || fusesFile(); }
};

} // namespace

/// Nothing for a profile of an unknown card.
static std::optional<Scenario> chooseScenario(const RooflineRequest &request,
                                              llvm::ArrayRef<report::NcuLaunch> launches,
                                              const tuner::TuningOptions &options) {
  report::WhatIf changes = request.changes;
  bool isOpen = request.device.empty() && !request.hasKernels();
  const char *preferred = std::getenv("RIDGE_DEVICE");
  std::optional<autotune::DeviceDescription> device;
  if (isOpen && !changes.peak.value_or(Change()).isFactor &&
      !changes.bandwidth.value_or(Change()).isFactor) {
    device = report::makePlainDevice(changes.peak->value, changes.bandwidth->value);
    changes.peak = changes.bandwidth = std::nullopt;
  } else if (isOpen && !launches.empty() && !(preferred && *preferred)) {
    // This machine's ceilings say nothing about a profile from elsewhere.
    device = report::findProfiledCard(launches.front());
  } else {
    device = tuner::describe(chooseDevice(request.device), options);
  }
  if (!device)
    return std::nullopt;
  return changes.applyTo({.device = *device, .isBaseline = true});
}

static std::unique_ptr<Device> openToMeasure(const std::string &name) {
  std::unique_ptr<Device> device = namesRunnableDevice(name) ? openDevice(name) : nullptr;
  if (!device || !device->hasMeaningfulTimes())
    throw UsageError("--measure needs a device that is present, and " + name + " is not");
  return device;
}

static void addSubjects(const RooflineRequest &request, llvm::ArrayRef<report::NcuLaunch> launches,
                        Device *device, report::StudyPlan &plan) {
  auto &subjects = plan.subjects;
  const KernelRequest &shared = request.kernel;
  for (const std::string &file : request.files)
    subjects.push_back(
        report::makeKernelSubject({file, shared.kernelName, shared.workload, request.config,
                                   shared.disabled, device, plan.progress}));
  for (const report::NcuLaunch &launch : launches)
    subjects.push_back(report::makeFixedSubject(report::toPoint(launch)));
  if (request.flops)
    subjects.push_back(report::makeFixedSubject({.name = "given",
                                                 .flops = request.flops,
                                                 .bytes = {{"dram", request.bytes}},
                                                 .pipe = request.pipe}));
  for (auto [index, work] : llvm::enumerate(request.works))
    subjects.push_back(report::parseGivenWork(work, "--work", "work " + std::to_string(index + 1)));

  if (request.fusesFile())
    subjects.push_back(report::makeKernelSubject({.file = request.fused,
                                                  .disabled = shared.disabled,
                                                  .device = device,
                                                  .progress = plan.progress}));
  else if (!request.fused.empty())
    subjects.push_back(report::parseGivenWork(request.fused, "--fused", "fused"));
}

/// A profile's figures alone, with no roof to put them under.
static Study listLaunches(const RooflineRequest &request,
                          llvm::ArrayRef<report::NcuLaunch> launches) {
  const report::WhatIf &changes = request.changes;
  if (changes.peak || changes.bandwidth || changes.launch || request.flops || request.sweep ||
      !request.works.empty() || !request.fused.empty() || !request.whatIfs.empty())
    throw UsageError("the profile does not name a card that is built in; give --device, or both "
                     "--peak and --bandwidth");
  Study study;
  llvm::append_range(study.chart.points, llvm::map_range(launches, report::toPoint));
  return study;
}

/// A picture needs some roof. The page has the other cards as presets.
static void borrowCeilings(report::Chart &chart) {
  chart.device = autotune::getTypicalCard(chart.points.front().conditions.computeCapability);
  std::string remark = "the profile names no card that is built in, so the roof is that of " +
                       chart.device->name + "; --device chooses another";
  llvm::errs() << "ridge: warning: " << remark << "\n";
  chart.title = "Roofline";
  chart.device->product += ", standing in for the profile's card";
  for (report::Point &point : chart.points)
    point.notes.push_back(remark);
}

static Study makeStudy(const RooflineRequest &request) {
  std::vector<report::NcuLaunch> launches;
  if (!request.ncu.empty())
    launches = report::parseNcuTable(readTextFile(request.ncu, "profile"), request.ncu);
  Progress progress;
  auto show = [&](const std::string &message) { progress.show(message); };
  std::optional<Scenario> scenario = chooseScenario(request, launches, {.progress = show});
  if (!scenario)
    return listLaunches(request, launches);

  std::unique_ptr<Device> device =
      request.measure ? openToMeasure(chooseDevice(request.device)) : nullptr;
  report::StudyPlan plan{.hasFusion = !request.fused.empty(),
                         .sizes = request.kernel.sizes,
                         .scenario = *scenario,
                         .whatIfs = request.whatIfs,
                         .sweep = request.sweep,
                         .progress = show};
  // Work that is given as formulas has no workload to supply default sizes.
  if (request.sweep && !request.hasKernels() && !plan.sizes.find(request.sweep->name))
    plan.sizes.set(request.sweep->name, {request.sweep->high});
  addSubjects(request, launches, device.get(), plan);
  return report::carryOut(plan);
}

static void runRoofline(const RooflineRequest &request) {
  if (request.files.empty() && request.ncu.empty() && !request.flops && request.works.empty())
    throw UsageError(
        "there is nothing to place; give a kernel file, --ncu, --work, or --flops and --bytes");
  Study study = makeStudy(request);
  print(request.json ? report::toJson(study) : report::formatStudy(study));

  std::vector<std::string> inputs = {request.ncu, request.device, request.kernel.workload};
  for (const std::string &file : request.files)
    llvm::append_range(inputs, KernelRequest{file}.getFiles());
  if (request.fusesFile())
    llvm::append_range(inputs, KernelRequest{request.fused}.getFiles());
  for (const report::WhatIf &whatIf : request.whatIfs)
    inputs.push_back(whatIf.device);
  if (!study.chart.device && !(request.html.empty() && request.svg.empty()))
    borrowCeilings(study.chart);
  if (!request.html.empty())
    save(request.html, report::writeHtml(study), inputs);
  if (!request.svg.empty())
    save(request.svg, report::plotAsSvg(study), inputs);
}

static void addSubjectFlags(Command &command, RooflineRequest &request) {
  Flag files = command.addArgument("FILE", "Python files with kernels", request.files);
  addProblemFlags(command, request.kernel);
  addAssignments(command, "--config", "Set knobs (default: the best configuration)",
                 request.config);
  command.addSwitch("--measure", "Tune the kernels, and place their times", request.measure);
  for (const char *flag : {"--kernel-name", "--workload", "--disable", "--config", "--measure"})
    command.getFlag(flag).needs(files);
  command.addText("--ncu", "FILE", "Place the launches in a CSV export of Nsight Compute",
                  request.ncu);

  auto addAmount = [&](const char *flag, const char *help, const char *unit,
                       std::optional<double> &value) {
    return command.addParsed(flag, "N", help, [&value, unit](const std::string &text) {
      value = report::parseQuantity(text, unit);
      if (!value)
        throw Error("expected a number such as 2.5e9 or 20G, whose prefix is decimal, but found '" +
                    text + "'");
    });
  };
  Flag flops = addAmount("--flops", "Place this much work", "FLOP", request.flops);
  flops.needs(addAmount("--bytes", "Its DRAM traffic", "B", request.bytes).needs(flops));
  command
      .addParsed("--pipe", "PIPE", "Its kind: fp32 (the default), tensor_fp16, ...",
                 [&](const std::string &name) { request.pipe = report::parsePipe(name); })
      .needs(flops);
  command
      .addParsed("--work", "flops=F,bytes=B", "Place a launch given by formulas of sizes",
                 [&](const std::string &text) {
                   report::parseGivenWork(text, "--work", "");
                   request.works.push_back(text);
                 })
      .repeatable();
}

static void addCeilingFlags(Command &command, RooflineRequest &request) {
  addDeviceFlag(command, request.device);
  report::WhatIf &changes = request.changes;
  command.addParsed(
      "--peak", "N", "Change the peak, to FLOP/s as in 100T or by a factor as in 2x",
      [&](const std::string &text) { changes.peak = Change::parseRate(text, "FLOP/s"); });
  command.addParsed(
      "--bandwidth", "N", "Change DRAM's bandwidth, to bytes/s or by a factor",
      [&](const std::string &text) { changes.bandwidth = Change::parseRate(text, "B/s"); });
  command.addParsed("--launch", "TIME", "Change the cost of a launch, as in 5us",
                    [&](const std::string &text) { changes.launch = Change::parseTime(text); });
}

static void addQuestionFlags(Command &command, RooflineRequest &request) {
  command
      .addParsed(
          "--what-if", "CHANGE", "Compare with another device, or with peak=2x or bandwidth=2x",
          [&](const std::string &text) { request.whatIfs.push_back(report::WhatIf::parse(text)); })
      .repeatable();
  command.addParsed(
      "--sweep", "NAME=LOW:HIGH", "Find where a size crosses the ridge, or changes the winner",
      [&](const std::string &text) { request.sweep = report::SizeRange::parse(text); });
  command.addText("--fused", "FILE|WORK", "Compare all the rest, in sequence, with this one launch",
                  request.fused);
}

static void addRooflineFlags(Command &command, RooflineRequest &request) {
  addSubjectFlags(command, request);
  addCeilingFlags(command, request);
  addQuestionFlags(command, request);
  addHtmlFlag(command, request.html);
  command.addText("--svg", "FILE", "Also write the chart as SVG", request.svg);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge roofline kernels/*.py --device h100-sxm --html roofline.html
  ridge roofline kernels/softmax.py --device a100-sxm-80gb --what-if h200-sxm --what-if peak=2x
  ridge roofline kernels/matmul.py --set N=8192,K=8192,dtype=fp16 --sweep M=1:4096 --device l4
  ridge roofline kernels/matmul.py kernels/bias_gelu.py --fused kernels/linear_gelu.py
  ridge roofline --ncu profile.csv --device a100-sxm-80gb
  ridge roofline --flops 20G --bytes 1G --peak 100T --bandwidth 1T)");
}

void addRooflineCommand(Command &program) {
  program.addCommand("roofline", "Place kernels or profiled launches under the roof",
                     addRooflineFlags, runRoofline);
}

} // namespace ridge::cli
