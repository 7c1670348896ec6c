// GPUs, through the CUDA driver. The driver is loaded at first use, so nothing links against it.

#pragma once

#include "lib/runtime/Device.h"

namespace ridge::cuda {

/// Opens a GPU through the CUDA driver. Throws `Error`, saying what is missing.
///
/// It works in the calling thread's context if that is on the same GPU, and otherwise in the GPU's
/// primary context, which PyTorch uses too. A fault in a kernel is a `KernelFault` at the next call
/// that waits for it; the driver is then unusable, and every later call throws `Error`.
std::unique_ptr<Device> openDevice(int ordinal);

/// How many GPUs there are; 0 without a driver.
int countDevices();

/// What a thread of a kernel takes, as the driver has compiled it.
struct ThreadUsage {
  int registers = 0;
  int localBytes = 0;
};

/// `executable` must come from a device that `openDevice` has opened.
ThreadUsage queryUsage(Executable &executable);
/// `Executable::time` for such a one, without first emptying L2.
double timeWarm(Executable &executable, const Launch &launch);

struct DeviceProperties {
  /// The product name: "NVIDIA H100 80GB HBM3".
  std::string name;
  /// 90 for 9.0.
  int computeCapability = 0;
  int numSms = 0;
  /// Peak clocks. Memory moves `memoryBusBits` twice in each of its cycles.
  double clockHz = 0;
  double memoryClockHz = 0;
  int memoryBusBits = 0;
  int64_t memoryBytes = 0;
  int64_t l2Bytes = 0;
  int64_t sharedBytesPerSm = 0;
  /// For a kernel that asks for more than the default 48 KiB.
  int64_t maxSharedBytesPerBlock = 0;
  int registersPerSm = 0;
  int maxThreadsPerSm = 0;
  int maxBlocksPerSm = 0;
  std::array<int, 3> maxGridSize = {};
  /// The newest CUDA that the driver supports: 12040 for 12.4.
  int driverVersion = 0;
};

/// Makes no context. Throws `Error` as `openDevice` does.
DeviceProperties queryDevice(int ordinal);

} // namespace ridge::cuda
