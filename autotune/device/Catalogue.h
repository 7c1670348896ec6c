// Finds the description of any device that a user can name. Every function throws `Error`.

#pragma once

#include "autotune/device/Cards.h"

#include <map>

namespace ridge::autotune {

enum class Calibration : uint8_t {
  /// Measure only if no earlier result is stored.
  Cached,
  /// Measure now, and store the result.
  Fresh,
};

/// The paths of the device files in the folders of `RIDGE_DEVICE_PATH`, by their names without
/// `.toml`. The first of a name counts, and none can hide a built-in device.
std::map<std::string, std::string> findUserDevices();

/// Describes a built-in card, a device file by its name or its path, or a device that runs kernels:
///
/// - `cpu`, `cpu:avx2` and `cpu:avx512` are calibrated, which takes a second or two;
/// - `cuda` and `cuda:N` are read from the driver, and calibrated;
/// - `emu:sm_80` and the like stand for a card of that architecture.
DeviceDescription describeDevice(llvm::StringRef name,
                                 Calibration calibration = Calibration::Cached);

/// Whether `describeDevice(name)` would have to measure, so that a caller can say so first.
bool needsCalibration(llvm::StringRef name);
/// The device file that holds its calibration; empty if there is none.
std::string findCalibrationFile(llvm::StringRef name);

} // namespace ridge::autotune
