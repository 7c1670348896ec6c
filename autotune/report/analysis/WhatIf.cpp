#include "autotune/report/analysis/WhatIf.h"

#include "autotune/report/Units.h"
#include "autotune/search/Tuner.h"
#include "lib/core/Error.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::Pipe;
using llvm::StringRef;

/// Beyond this a device's figures could overflow.
static constexpr double kMostFactor = 1e6;
static constexpr llvm::StringLiteral kChangedByHand = "given by hand";

Change Change::parseRate(StringRef text, StringRef unit) {
  StringRef number = text.trim();
  bool isFactor = number.consume_back("x");
  double value = parseQuantity(number, isFactor ? "" : unit).value_or(0);
  if (isFactor ? value < 1 / kMostFactor || value > kMostFactor : value == 0)
    throw Error(llvm::formatv(
        "expected a positive number such as 3.5T or a factor such as 2x, but found '{0}'", text));
  return {value, isFactor};
}

Change Change::parseTime(StringRef text) {
  if (text.trim().ends_with("x"))
    return parseRate(text);
  if (std::optional<double> seconds = parseSeconds(text))
    return {*seconds, false};
  throw Error(
      llvm::formatv("expected a time such as 5us or a factor such as 2x, but found '{0}'", text));
}

WhatIf WhatIf::parse(StringRef text) {
  WhatIf whatIf{.label = text.trim().str()};
  for (StringRef part : llvm::split(text, ',')) {
    auto [name, value] = part.split('=');
    name = name.trim();
    if (name == "peak")
      whatIf.peak = Change::parseRate(value, "FLOP/s");
    else if (name == "bandwidth")
      whatIf.bandwidth = Change::parseRate(value, "B/s");
    else if (name == "launch")
      whatIf.launch = Change::parseTime(value);
    else if (!name.empty() && !part.contains('=') && whatIf.device.empty())
      whatIf.device = name;
    else
      throw Error(llvm::formatv("expected one device, peak=, bandwidth= or launch=, but found "
                                "'{0}'{1}",
                                part, suggestName(name, {"peak", "bandwidth", "launch"})));
  }
  return whatIf;
}

static void changePeak(DeviceDescription &device, Change change) {
  // With one peak for all arithmetic, every pipe falls back on fp32.
  if (!change.isFactor)
    device.peak = {};
  for (Pipe pipe : autotune::kAllPipes)
    if (change.isFactor || pipe == Pipe::F32)
      device.peak[pipe] = change.applyTo(device.peak[pipe]);
}

static void changeBandwidth(DeviceDescription &device, Change change) {
  autotune::MemoryLevel &dram = device.memory.back();
  double factor = change.applyTo(dram.bandwidth) / dram.bandwidth;
  dram.bandwidth = change.applyTo(dram.bandwidth);
  dram.unitBandwidth *= factor;
  dram.readBandwidth *= factor;
}

Scenario WhatIf::applyTo(Scenario scenario) const {
  if (!device.empty())
    scenario = {.device = tuner::describe(device)};
  scenario.label = label;
  DeviceDescription &changed = scenario.device;

  // Keeps changed figures from passing as the device's own.
  auto mark = [&](Change change, StringRef figure, StringRef unit) {
    changed.product += change.isFactor
                           ? llvm::formatv(", {0} x {1}", figure, formatNumber(change.value)).str()
                           : llvm::formatv(", {0} {1}", figure, formatQuantity(change.value, unit));
    changed.source = kChangedByHand;
    changed.isCalibrated = false;
    changed.attained.reset();
  };
  if (peak) {
    changePeak(changed, *peak);
    mark(*peak, "peak", "FLOP/s");
  }
  if (bandwidth) {
    changeBandwidth(changed, *bandwidth);
    mark(*bandwidth, "DRAM", "B/s");
  }
  if (launch) {
    changed.launchSeconds = launch->applyTo(changed.launchSeconds);
    mark(*launch, "launch", "s");
  }
  scenario.allowsEstimates &= peak.value_or(Change()).isFactor;
  scenario.allowsEstimates &= bandwidth.value_or(Change()).isFactor;
  return scenario;
}

DeviceDescription makePlainDevice(double peakFlops, double bandwidth) {
  DeviceDescription device{.name = "custom",
                           .product = formatQuantity(peakFlops, "FLOP/s") + ", " +
                                      formatQuantity(bandwidth, "B/s"),
                           .source = kChangedByHand.str(),
                           .memory = {{.name = "dram", .bandwidth = bandwidth}}};
  device.peak[Pipe::F32] = peakFlops;
  return device;
}

StringRef describeOrigin(const DeviceDescription &device) {
  // A GPU's calibration keeps what it attains apart from its ceilings.
  if (device.isCalibrated && !device.isGpu())
    return "measured";
  return device.source == kChangedByHand ? "hypothetical" : "nominal";
}

} // namespace ridge::report
