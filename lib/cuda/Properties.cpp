#include "lib/cuda/CudaDevice.h"
#include "lib/cuda/Driver.h"

namespace ridge::cuda {

int countDevices() {
  const Driver *driver = Driver::find();
  int count = 0;
  return driver && driver->deviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
}

DeviceProperties queryDevice(int ordinal) {
  const Driver &driver = Driver::get();
  CUdevice device = driver.getDevice(ordinal);
  auto query = [&](CUdevice_attribute attribute) {
    int value = 0;
    driver.check(driver.deviceGetAttribute(&value, attribute, device), "query the GPU");
    return value;
  };
  std::array<char, 256> name = {};
  driver.check(driver.deviceGetName(name.data(), name.size() - 1, device), "query the GPU");
  size_t memoryBytes = 0;
  driver.check(driver.deviceTotalMem(&memoryBytes, device), "query the GPU");

  int driverVersion = 0;
  driver.check(driver.driverGetVersion(&driverVersion), "query the driver");

  constexpr double kKilohertz = 1e3;
  return {
      .name = name.data(),
      .computeCapability = 10 * query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           query(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .numSms = query(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .clockHz = query(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * kKilohertz,
      .memoryClockHz = query(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * kKilohertz,
      .memoryBusBits = query(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
      .memoryBytes = static_cast<int64_t>(memoryBytes),
      .l2Bytes = query(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .sharedBytesPerSm = query(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .maxSharedBytesPerBlock = query(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .registersPerSm = query(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .maxThreadsPerSm = query(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .maxBlocksPerSm = query(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .maxGridSize = {query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                      query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                      query(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .driverVersion = driverVersion,
  };
}

} // namespace ridge::cuda
