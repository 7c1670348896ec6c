#pragma once

#include "lib/cuda/CudaDevice.h"
#include "lib/cuda/Driver.h"

namespace ridge::cuda {

/// A GPU and a hold on its primary context. Buffers and kernels share it, so they may outlive the
/// `Device` that made them.
class Gpu {
public:
  explicit Gpu(int ordinal);
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  ~Gpu();

  const Driver &driver;
  const DeviceProperties properties;
  const CUdevice device;
  CUcontext primaryContext = nullptr;
};

/// While it lives, the calling thread has a context on the GPU: its own if it had one there, or
/// else the primary one. Afterwards the thread is as it was.
class ContextScope {
public:
  explicit ContextScope(const Gpu &gpu);
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

  const Driver &driver;
  CUcontext context = nullptr;

private:
  bool hasPushed = false;
};

/// Something made in a context, which is given back in that context from whichever thread.
template <typename Handle>
class Resource {
public:
  using Release = CUresult (*)(Handle);

  Resource(const ContextScope &scope, Handle handle, Release release)
      : handle(handle), driver(scope.driver), context(scope.context), release(release) {}
  Resource(const Resource &) = delete;
  Resource &operator=(const Resource &) = delete;

  /// Failures are ignored: they mean that the context, and the resource with it, is gone.
  ~Resource() {
    if (driver.ctxPushCurrent(context) != CUDA_SUCCESS)
      return;
    release(handle);
    driver.ctxPopCurrent(&context);
  }

  const Handle handle;

private:
  const Driver &driver;
  CUcontext context;
  Release release;
};

} // namespace ridge::cuda
