#pragma once

#include "llvm/ADT/Twine.h"

#include <cuda.h>

// Each entry point that Ridge uses: its name here, the function in cuda.h that gives its type, and
// the symbol. Symbols are spelled out because a plain name may be an older ABI, while the name
// that cuda.h picks may be too new for the installed driver.
#define RIDGE_CUDA_FUNCTIONS(X)                                                                    \
  X(init, cuInit, "cuInit")                                                                        \
  X(driverGetVersion, cuDriverGetVersion, "cuDriverGetVersion")                                    \
  X(getErrorName, cuGetErrorName, "cuGetErrorName")                                                \
  X(getErrorString, cuGetErrorString, "cuGetErrorString")                                          \
  X(deviceGetCount, cuDeviceGetCount, "cuDeviceGetCount")                                          \
  X(deviceGet, cuDeviceGet, "cuDeviceGet")                                                         \
  X(deviceGetName, cuDeviceGetName, "cuDeviceGetName")                                             \
  X(deviceGetAttribute, cuDeviceGetAttribute, "cuDeviceGetAttribute")                              \
  X(deviceTotalMem, cuDeviceTotalMem, "cuDeviceTotalMem_v2")                                       \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain")                        \
  X(primaryCtxRelease, cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease_v2")                  \
  X(ctxGetCurrent, cuCtxGetCurrent, "cuCtxGetCurrent")                                             \
  X(ctxGetDevice, cuCtxGetDevice, "cuCtxGetDevice")                                                \
  X(ctxPushCurrent, cuCtxPushCurrent, "cuCtxPushCurrent_v2")                                       \
  X(ctxPopCurrent, cuCtxPopCurrent, "cuCtxPopCurrent_v2")                                          \
  X(ctxSynchronize, cuCtxSynchronize, "cuCtxSynchronize")                                          \
  X(memAlloc, cuMemAlloc, "cuMemAlloc_v2")                                                         \
  X(memFree, cuMemFree, "cuMemFree_v2")                                                            \
  X(memGetAllocationGranularity, cuMemGetAllocationGranularity, "cuMemGetAllocationGranularity")   \
  X(memAddressReserve, cuMemAddressReserve, "cuMemAddressReserve")                                 \
  X(memAddressFree, cuMemAddressFree, "cuMemAddressFree")                                          \
  X(memCreate, cuMemCreate, "cuMemCreate")                                                         \
  X(memRelease, cuMemRelease, "cuMemRelease")                                                      \
  X(memMap, cuMemMap, "cuMemMap")                                                                  \
  X(memUnmap, cuMemUnmap, "cuMemUnmap")                                                            \
  X(memSetAccess, cuMemSetAccess, "cuMemSetAccess")                                                \
  X(memcpyHtoD, cuMemcpyHtoD, "cuMemcpyHtoD_v2")                                                   \
  X(memcpyDtoH, cuMemcpyDtoH, "cuMemcpyDtoH_v2")                                                   \
  X(memsetD8Async, cuMemsetD8Async, "cuMemsetD8Async")                                             \
  X(moduleLoadDataEx, cuModuleLoadDataEx, "cuModuleLoadDataEx")                                    \
  X(moduleUnload, cuModuleUnload, "cuModuleUnload")                                                \
  X(moduleGetFunction, cuModuleGetFunction, "cuModuleGetFunction")                                 \
  X(funcGetAttribute, cuFuncGetAttribute, "cuFuncGetAttribute")                                    \
  X(funcSetAttribute, cuFuncSetAttribute, "cuFuncSetAttribute")                                    \
  X(launchKernel, cuLaunchKernel, "cuLaunchKernel")                                                \
  X(launchCooperativeKernel, cuLaunchCooperativeKernel, "cuLaunchCooperativeKernel")               \
  X(maxActiveBlocksPerSm, cuOccupancyMaxActiveBlocksPerMultiprocessor,                             \
    "cuOccupancyMaxActiveBlocksPerMultiprocessor")                                                 \
  X(eventCreate, cuEventCreate, "cuEventCreate")                                                   \
  X(eventDestroy, cuEventDestroy, "cuEventDestroy_v2")                                             \
  X(eventRecord, cuEventRecord, "cuEventRecord")                                                   \
  X(eventSynchronize, cuEventSynchronize, "cuEventSynchronize")                                    \
  X(eventElapsedTime, cuEventElapsedTime, "cuEventElapsedTime")

namespace ridge::cuda {

/// The driver's entry points, bound when the library is loaded.
struct Driver {
  /// Loads and initialises the driver once. Null if that fails.
  static const Driver *find();
  /// The same, but throws `Error` with the reason.
  static const Driver &get();

  /// Throws unless a call succeeded. `attempt` completes "cannot ...".
  void check(CUresult result, const llvm::Twine &attempt) const {
    if (result != CUDA_SUCCESS)
      fail(result, attempt);
  }
  [[noreturn]] void fail(CUresult result, const llvm::Twine &attempt,
                         llvm::StringRef detail = {}) const;
  /// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)"
  std::string describe(CUresult result) const;

  /// Throws `Error` if there is no such GPU.
  CUdevice getDevice(int ordinal) const;

#define RIDGE_DECLARE(member, function, symbol) decltype(&function) member = nullptr;
  RIDGE_CUDA_FUNCTIONS(RIDGE_DECLARE)
#undef RIDGE_DECLARE
  /// Null in drivers older than CUDA 12, which Ampere does without.
  decltype(&cuTensorMapEncodeTiled) tensorMapEncodeTiled = nullptr;
  decltype(&cuLaunchKernelEx) launchKernelEx = nullptr;
};

} // namespace ridge::cuda
