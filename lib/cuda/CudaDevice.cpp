#include "lib/cuda/CudaDevice.h"

#include "lib/core/Error.h"

namespace ridge::cuda {

std::unique_ptr<Device> openDevice(int ordinal) { throw Error("there is no cuda device yet"); }

int countDevices() { return 0; }

} // namespace ridge::cuda
