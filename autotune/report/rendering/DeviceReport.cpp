#include "autotune/report/rendering/DeviceReport.h"

#include "autotune/device/Catalogue.h"
#include "autotune/report/Units.h"
#include "autotune/report/analysis/Chart.h"
#include "autotune/report/analysis/WhatIf.h"
#include "autotune/report/rendering/Json.h"
#include "autotune/report/rendering/TextTable.h"
#include "lib/compiler/Devices.h"
#include "lib/core/Error.h"
#include "lib/cuda/CudaDevice.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using autotune::DeviceDescription;
using autotune::Pipe;
using llvm::json::OStream;

/// Empty for a rate that is not known.
static std::string formatRate(double value, const char *unit) {
  return value > 0 ? formatQuantity(value, unit) : "";
}

static std::string formatPipes(const DeviceDescription &device) {
  TextTable table({"<pipe", "peak", "for one " + device.getUnitName().str(), "ridge (op/B)",
                   device.attained ? "attained" : ""});
  for (Pipe pipe : autotune::kAllPipes) {
    const char *unit = pipe >= Pipe::Special || pipe == Pipe::TensorI8 ? "op/s" : "FLOP/s";
    if (double peak = device.peak[pipe]; peak > 0)
      table.addRow({toString(pipe).str(), formatRate(peak, unit),
                    formatRate(device.getUnitPeak(pipe, 1), unit),
                    formatNumber(peak / device.dram().bandwidth),
                    formatRate(device.attained ? device.attained->peak[pipe] : 0, unit)});
  }
  return table.render("  ");
}

static std::string formatLevels(const DeviceDescription &device, const std::string &unit) {
  bool knowsReads =
      llvm::any_of(device.memory, [](auto &level) { return level.readBandwidth > 0; });
  TextTable table({"<memory", "capacity", "bandwidth", "for one " + unit,
                   knowsReads ? "only reading" : "", device.attained ? "attained" : "",
                   device.attained ? "by one " + unit : ""});
  for (const autotune::MemoryLevel &level : device.memory) {
    autotune::AttainedRates::Level attained;
    if (device.attained && !level.isPrivate)
      attained = level.name == "l2" ? device.attained->l2 : device.attained->dram;
    // A file that does not say what one SM can draw allows it everything.
    bool knowsUnit = !device.isGpu() || level.unitBandwidth < level.bandwidth;
    table.addRow({level.name, formatRate(level.capacity, "B"), formatRate(level.bandwidth, "B/s"),
                  formatRate(knowsUnit ? level.unitBandwidth : 0, "B/s"),
                  formatRate(level.readBandwidth, "B/s"), formatRate(attained.bandwidth, "B/s"),
                  formatRate(attained.unitBandwidth, "B/s")});
  }
  return table.render("  ");
}

std::string formatDevice(const DeviceDescription &device) {
  std::string unit = device.getUnitName().str();
  std::string source =
      device.source.empty() ? "" : "Source: " + makePrintable(device.source) + "\n";
  return llvm::formatv("{0}, {1}\n{2}\n{3}\n{4}\n  A launch costs {5}.\n", describeCeilings(device),
                       formatCount(device.units, unit), source, formatPipes(device),
                       formatLevels(device, unit), formatSeconds(device.launchSeconds));
}

/// Adds the description's members to the open object, but for those named in `skipped`.
static void writeDescription(OStream &json, const DeviceDescription &device,
                             llvm::ArrayRef<llvm::StringRef> skipped) {
  llvm::json::Value description = autotune::toJSON(device);
  for (const auto *member : llvm::json::sortedElements(*description.getAsObject()))
    if (!llvm::is_contained(skipped, llvm::StringRef(member->first)))
      json.attribute(member->first, member->second);
}

std::string toJson(const DeviceDescription &device) {
  return writeJsonDocument([&](OStream &json) {
    json.attribute("device", device.name);
    writeDescription(json, device, {"format"});
  });
}

std::vector<DeviceListing> listDevices() {
  std::vector<DeviceListing> devices;
  auto add = [&](const std::string &name, const char *times, const std::string &prefix = "") {
    DeviceListing &device = devices.emplace_back(DeviceListing{name, times});
    if (!autotune::needsCalibration(name))
      device.description = autotune::describeDevice(name);
    device.summary = device.description ? prefix + device.description->product
                                        : "this machine; not calibrated yet";
    device.file = autotune::findCalibrationFile(name);
    device.isDefault = name == getDefaultDeviceName();
  };
  add("cpu", "measured");
  for (int ordinal = 0; ordinal < static_cast<int>(cuda::countDevices()); ++ordinal)
    add(ordinal == 0 ? "cuda" : "cuda:" + std::to_string(ordinal), "measured");
  for (const std::string &name : getRunnableDeviceNames())
    if (name.starts_with("emu:"))
      add(name, "counted", "PTX emulator, ranked as ");
  for (const std::string &name : autotune::getCardNames())
    add(name, "predicted");
  for (const auto &[name, path] : autotune::findUserDevices()) {
    try {
      add(name, "predicted");
      devices.back().summary = path;
    } catch (const Error &error) {
      devices.back().summary = error.message().headline("error");
    }
    devices.back().file = path;
  }
  return devices;
}

std::string formatDevices(llvm::ArrayRef<DeviceListing> devices) {
  TextTable table({"<device", "<times", "<target", "fp32", "tensor fp16", "DRAM", "<"});
  for (const DeviceListing &device : devices) {
    std::vector<std::string> row = {device.name, device.times};
    if (const auto &known = device.description)
      llvm::append_values(row, known->target.str(), formatRate(known->peak[Pipe::F32], "FLOP/s"),
                          formatRate(known->peak[Pipe::TensorF16], "FLOP/s"),
                          formatRate(known->dram().bandwidth, "B/s"));
    else
      row.resize(row.size() + 4);
    row.push_back(device.summary + (device.isDefault ? " (default)" : ""));
    table.addRow(row);
  }
  return table.render();
}

std::string toJson(llvm::ArrayRef<DeviceListing> devices) {
  return writeJsonDocument([&](OStream &json) {
    json.attributeArray("devices", [&] {
      for (const DeviceListing &device : devices) {
        json.object([&] {
          json.attribute("name", toJsonText(device.name));
          json.attribute("times", device.times);
          json.attribute("default", device.isDefault);
          if (!device.file.empty())
            json.attribute("file", toJsonText(device.file));
          if (device.description)
            writeDescription(json, *device.description, {"format", "name"});
        });
      }
    });
  });
}

} // namespace ridge::report
