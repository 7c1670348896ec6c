#include "lib/cuda/Context.h"

namespace ridge::cuda {

Gpu::Gpu(int ordinal)
    : driver(Driver::get()), properties(queryDevice(ordinal)), device(driver.getDevice(ordinal)) {
  driver.check(driver.primaryCtxRetain(&primaryContext, device),
               "open GPU " + llvm::Twine(ordinal));
}

Gpu::~Gpu() { driver.primaryCtxRelease(device); }

ContextScope::ContextScope(const Gpu &gpu) : driver(gpu.driver) {
  driver.check(driver.ctxGetCurrent(&context), "find the CUDA context");
  if (context == gpu.primaryContext)
    return;
  if (CUdevice device = 0;
      context && driver.ctxGetDevice(&device) == CUDA_SUCCESS && device == gpu.device)
    return;
  context = gpu.primaryContext;
  driver.check(driver.ctxPushCurrent(context), "enter the GPU's context");
  hasPushed = true;
}

ContextScope::~ContextScope() {
  if (hasPushed)
    driver.ctxPopCurrent(&context);
}

} // namespace ridge::cuda
