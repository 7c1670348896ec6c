// Finds the description of any device that a user can name. Every function throws `Error`.

#pragma once

#include "autotune/device/Cards.h"

namespace ridge::autotune {

enum class Calibration : uint8_t {
  /// Measure only if no earlier result is stored.
  Cached,
  /// Measure now, and store the result.
  Fresh,
};

/// Describes a built-in card, a device file given by its path, or a device that runs kernels:
///
/// - `cpu`, `cpu:avx2` and `cpu:avx512` are calibrated, which takes about a second;
/// - `cuda` and `cuda:N` are read from the driver, and calibrated;
/// - `emu:sm_80` and the like stand for a card of that architecture.
DeviceDescription describeDevice(llvm::StringRef name,
                                 Calibration calibration = Calibration::Cached);

/// Whether `describeDevice(name)` would have to measure, so that a caller can say so first.
bool needsCalibration(llvm::StringRef name);

} // namespace ridge::autotune
