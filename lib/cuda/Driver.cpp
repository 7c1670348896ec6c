#include "lib/cuda/Driver.h"

#include "lib/core/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <dlfcn.h>

namespace ridge::cuda {
namespace {

constexpr const char *kLibrary = "libcuda.so.1";

struct LoadedDriver {
  Driver driver;
  /// Empty if the driver works.
  std::string failure;
};

template <typename Function>
void bindSymbol(void *library, const char *symbol, Function *&function, const char *&missing) {
  function = reinterpret_cast<Function *>(dlsym(library, symbol));
  missing = function ? missing : symbol;
}

/// The library stays loaded for good, since the driver starts threads.
LoadedDriver loadDriver() {
  LoadedDriver loaded;
  void *library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return {{}, std::string("the NVIDIA driver is not installed (") + dlerror() + ")"};

  const char *missing = nullptr;
#define RIDGE_BIND(member, function, symbol)                                                       \
  bindSymbol(library, symbol, loaded.driver.member, missing);
  RIDGE_CUDA_FUNCTIONS(RIDGE_BIND)
#undef RIDGE_BIND
  if (missing)
    return {{}, llvm::formatv("the NVIDIA driver is too old: {0} lacks {1}", kLibrary, missing)};
  bindSymbol(library, "cuTensorMapEncodeTiled", loaded.driver.tensorMapEncodeTiled, missing);
  bindSymbol(library, "cuLaunchKernelEx", loaded.driver.launchKernelEx, missing);

  CUresult result = loaded.driver.init(0);
  if (result == CUDA_ERROR_STUB_LIBRARY)
    loaded.failure = llvm::formatv("{0} is the CUDA Toolkit's stub, not a driver", kLibrary);
  else if (result != CUDA_SUCCESS)
    loaded.failure = "the NVIDIA driver does not start: " + loaded.driver.describe(result);
  return loaded;
}

const LoadedDriver &getLoadedDriver() {
  // Never destroyed, so that kernels in static storage can still unload.
  static const LoadedDriver &loaded = *new LoadedDriver(loadDriver());
  return loaded;
}

/// Whether a kernel's fault has left the process unable to use CUDA.
bool isSticky(CUresult result) {
  // Hardware exceptions are 714 to 719. The numbers after them are newer than some Toolkits.
  return (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
         llvm::is_contained<int>({CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_TIMEOUT,
                                  CUDA_ERROR_ASSERT, 226, 721, 810, 911},
                                 result);
}

} // namespace

const Driver *Driver::find() {
  const LoadedDriver &loaded = getLoadedDriver();
  return loaded.failure.empty() ? &loaded.driver : nullptr;
}

const Driver &Driver::get() {
  if (const Driver *driver = find())
    return *driver;
  throw Error("no GPU is available: " + getLoadedDriver().failure +
              "; the emulator (device emu:sm_80) runs GPU code without one");
}

std::string Driver::describe(CUresult result) const {
  const char *name = nullptr, *text = nullptr;
  if (getErrorName(result, &name) != CUDA_SUCCESS || getErrorString(result, &text) != CUDA_SUCCESS)
    return "CUDA error " + std::to_string(result);
  return llvm::formatv("{0} ({1})", text, name);
}

void Driver::fail(CUresult result, const llvm::Twine &attempt, llvm::StringRef detail) const {
  static std::atomic<bool> hasFaulted = false;
  if (!isSticky(result))
    throw Error(
        ("cannot " + attempt + ": " + describe(result) + (detail.empty() ? "" : "\n") + detail)
            .str());
  if (hasFaulted.exchange(true))
    throw Error(("cannot " + attempt +
                 ": an earlier kernel's fault has left CUDA unusable in this "
                 "process: " +
                 describe(result))
                    .str());
  // Cards report a trap as either of these.
  if (result == CUDA_ERROR_LAUNCH_FAILED || result == CUDA_ERROR_ILLEGAL_INSTRUCTION)
    throw KernelFault("a kernel faulted on the GPU: " + describe(result) +
                      "; a tl.device_assert may have failed, which beside wgmma prints nothing. To "
                      "see its message, run in the emulator (device emu:sm_90), or without wgmma "
                      "(disabled_optimisations=['wgmma'], or --disable wgmma)");
  throw KernelFault("a kernel faulted on the GPU: " + describe(result) +
                    "; the emulator (device emu:sm_80) finds the line");
}

CUdevice Driver::getDevice(int ordinal) const {
  int count = 0;
  check(deviceGetCount(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count)
    throw Error(llvm::formatv("there is no GPU {0}: this machine has {1}", ordinal, count));
  CUdevice device = 0;
  check(deviceGet(&device, ordinal), "open GPU " + llvm::Twine(ordinal));
  return device;
}

} // namespace ridge::cuda
