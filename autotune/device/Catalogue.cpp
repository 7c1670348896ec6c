#include "autotune/device/Catalogue.h"

#include "autotune/device/CpuCalibration.h"
#include "autotune/device/DeviceFile.h"
#include "autotune/device/GpuCalibration.h"
#include "autotune/device/GpuQuery.h"
#include "lib/core/Error.h"
#include "lib/core/TextFile.h"
#include "lib/runtime/CacheFolder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace ridge::autotune {

/// Raised whenever the probes change, so that older results are measured again.
static constexpr int kCalibrationVersion = 2;

static DeviceDescription readDeviceFile(const std::string &path) {
  return parseDeviceFile(readTextFile(path, "device file", kMaxHandwrittenBytes), path);
}

static std::filesystem::path getCalibrationPath(llvm::StringRef key) {
  return getCacheFolder() / "calibration" /
         llvm::formatv("{0}-{1:x-16}.toml", kCalibrationVersion, llvm::xxh3_64bits(key)).str();
}

/// Nothing if the file is missing or damaged, which costs only another calibration.
static std::optional<DeviceDescription> findCalibration(llvm::StringRef key) {
  try {
    return readDeviceFile(getCalibrationPath(key));
  } catch (const Error &) {
    return std::nullopt;
  }
}

static DeviceDescription getCalibrated(llvm::StringRef key, Calibration calibration,
                                       llvm::function_ref<DeviceDescription()> measure) {
  if (calibration == Calibration::Cached)
    if (std::optional<DeviceDescription> stored = findCalibration(key))
      return *stored;
  DeviceDescription device = measure();
  writeFileAtomically(getCalibrationPath(key), writeDeviceFile(device));
  return device;
}

static bool namesCpu(llvm::StringRef name) { return name.split(':').first == "cpu"; }

static std::optional<int> getGpuOrdinal(llvm::StringRef name) {
  uint16_t ordinal = 0;
  if (name == "cuda" || (name.consume_front("cuda:") && llvm::to_integer(name, ordinal, 10)))
    return ordinal;
  return std::nullopt;
}

/// All that the driver says of a card, so that equal cards share a calibration.
static std::string getGpuCalibrationKey(int ordinal) {
  return writeDeviceFile(describeGpu(cuda::queryDevice(ordinal)));
}

static DeviceDescription describePresentGpu(int ordinal, Calibration calibration) {
  DeviceDescription device = getCalibrated(getGpuCalibrationKey(ordinal), calibration, [&] {
    DeviceDescription gpu = describeGpu(cuda::queryDevice(ordinal));
    std::unique_ptr<Device> card = cuda::openDevice(ordinal);
    calibrateGpu(*card, gpu);
    // A tuning has no use for these, and so does not wait for them.
    if (calibration == Calibration::Fresh)
      gpu.attained = measureAttainedRates(*card, gpu);
    return gpu;
  });
  device.name = "cuda:" + std::to_string(ordinal);
  return device;
}

static bool namesFile(llvm::StringRef name) {
  return name.contains('/') || name.ends_with(".toml") || llvm::sys::fs::is_regular_file(name);
}

DeviceDescription describeDevice(llvm::StringRef name, Calibration calibration) {
  if (namesCpu(name)) {
    Target target = Target::parse(name);
    return getCalibrated(getCpuCalibrationKey(target), calibration,
                         [&] { return calibrateCpu(target); });
  }
  if (std::optional<int> ordinal = getGpuOrdinal(name))
    return describePresentGpu(*ordinal, calibration);
  if (name.starts_with("emu:sm_")) {
    Target target = Target::parse(name.split(':').second);
    DeviceDescription card = getTypicalCard(target.computeCapability);
    card.target = target;
    return card;
  }
  if (std::optional<DeviceDescription> card = findCard(name))
    return *card;
  if (namesFile(name))
    return readDeviceFile(name.str());
  if (name == "reference")
    throw Error("the reference interpreter has no speed to describe; choose another device");

  std::vector<std::string> names = {"cpu", "cuda", "emu:sm_80", "emu:sm_90"};
  llvm::append_range(names, getCardNames());
  throw Error(llvm::formatv("unknown device '{0}' (known: {1}, or a device file){2}", name,
                            llvm::join(names, ", "), suggestName(name, names))
                  .str());
}

bool needsCalibration(llvm::StringRef name) {
  if (std::optional<int> ordinal = getGpuOrdinal(name))
    return !findCalibration(getGpuCalibrationKey(*ordinal));
  return namesCpu(name) && !findCalibration(getCpuCalibrationKey(Target::parse(name)));
}

} // namespace ridge::autotune
