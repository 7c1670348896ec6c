#include "tools/ridge/Commands.h"

#include "autotune/device/Catalogue.h"
#include "autotune/device/DeviceFile.h"
#include "autotune/report/rendering/DeviceReport.h"
#include "lib/compiler/Devices.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::cli {

namespace {

/// `devices` and `calibrate` each have flags for a part of this.
struct DevicesRequest {
  std::vector<std::string> names;
  std::string device;
  std::string output;
  bool json = false;
};

} // namespace

std::string chooseDevice(const std::string &name) {
  return name.empty() ? getDefaultDeviceName() : name;
}

static void runDevices(const DevicesRequest &request) {
  if (request.names.size() > 1)
    throw UsageError("name one device, or none to list them all");
  if (request.names.empty()) {
    std::vector<report::DeviceListing> devices = report::listDevices();
    print(request.json ? report::toJson(devices) : report::formatDevices(devices));
  } else {
    autotune::DeviceDescription device = autotune::describeDevice(request.names.front());
    print(request.json ? report::toJson(device) : report::formatDevice(device));
  }
}

static autotune::DeviceDescription calibrate(const std::string &name) {
  Progress progress;
  if (!namesRunnableDevice(name) || !openDevice(name)->hasMeaningfulTimes()) {
    autotune::describeDevice(name);
    throw Error(llvm::formatv("'{0}' cannot be measured, since it is not a device that is present; "
                              "'ridge devices {0}' gives its figures",
                              name));
  }
  progress.show("measuring " + name);
  return autotune::describeDevice(name, autotune::Calibration::Fresh);
}

static void runCalibrate(const DevicesRequest &request) {
  std::string name = chooseDevice(request.device);
  autotune::DeviceDescription device = calibrate(name);
  print(request.json ? report::toJson(device) : report::formatDevice(device));
  if (std::string file = autotune::findCalibrationFile(name); file.empty())
    llvm::errs() << "ridge: warning: the result could not be stored in the cache folder\n";
  else if (!request.json)
    print("\nSaved as " + file + "\n");
  if (!request.output.empty())
    save(request.output, autotune::writeDeviceFile(device), {});
}

static void addDevicesFlags(Command &command, DevicesRequest &request) {
  command.addArgument("DEVICE", "Show all of this one's ceilings", request.names);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge devices
  ridge devices h100-sxm
  ridge devices --json)");
}

static void addCalibrateFlags(Command &command, DevicesRequest &request) {
  addDeviceFlag(command, request.device);
  command.addText("-o,--output", "FILE", "Also write a device file", request.output);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge calibrate
  ridge calibrate --device cpu -o this-machine.toml)");
}

void addDeviceCommands(Command &program) {
  program.addCommand("devices", "List the devices", addDevicesFlags, runDevices);
  program.addCommand("calibrate", "Measure a device's ceilings", addCalibrateFlags, runCalibrate);
}

} // namespace ridge::cli
