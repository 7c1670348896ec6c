// Takes the place of the other sources here when there is no cuda.h.

#include "lib/cuda/CudaDevice.h"

#include "lib/core/Error.h"

namespace ridge::cuda {

static constexpr const char *kMissing =
    "this build of Ridge cannot use a GPU, because the CUDA Toolkit's cuda.h was missing; install "
    "the Toolkit and build again, or use the emulator (device emu:sm_80)";

std::unique_ptr<Device> openDevice(int) { throw Error(kMissing); }

int countDevices() { return 0; }

double timeWarm(Executable &, const Launch &) { throw Error(kMissing); }

ThreadUsage queryUsage(Executable &) { throw Error(kMissing); }

DeviceProperties queryDevice(int) { throw Error(kMissing); }

} // namespace ridge::cuda
