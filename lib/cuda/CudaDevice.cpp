#include "lib/cuda/CudaDevice.h"

#include "lib/core/Error.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/cuda/Context.h"
#include "lib/cuda/LaunchPlan.h"
#include "lib/cuda/SparseBuffer.h"
#include "lib/runtime/LaunchChecks.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <map>
#include <mutex>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "lib/core/tensor_map.c"
#include "lib/cuda/launch.c"
// NOLINTEND(bugprone-suspicious-include)

namespace ridge::cuda {
namespace {

/// A kernel must ask for shared memory beyond this.
constexpr int64_t kDefaultSharedBytes = 48 * 1024;
/// Writing this many times the L2 cache's size evicts what it held.
constexpr int kEvictionFactor = 4;

/// Waits for all streams: copies use the default one, which PyTorch's do not wait for.
void synchronise(const ContextScope &scope) {
  scope.driver.check(scope.driver.ctxSynchronize(), "wait for the GPU");
}

void copyToHost(const Gpu &gpu, uint64_t address, void *destination, size_t bytes) {
  ContextScope scope(gpu);
  synchronise(scope);
  if (bytes)
    gpu.driver.check(gpu.driver.memcpyDtoH(destination, address, bytes), "copy from the GPU");
}

void copyToGpu(const Gpu &gpu, uint64_t address, const void *source, size_t bytes) {
  ContextScope scope(gpu);
  synchronise(scope);
  if (bytes)
    gpu.driver.check(gpu.driver.memcpyHtoD(address, source, bytes), "copy to the GPU");
  // The call may return once the data is staged.
  synchronise(scope);
}

class GpuBuffer final : public Buffer, public SparseBuffer {
public:
  GpuBuffer(std::shared_ptr<const Gpu> owner, size_t bytes) : gpu(std::move(owner)), bytes(bytes) {
    ContextScope scope(*gpu);
    CUdeviceptr pointer = 0;
    gpu->driver.check(gpu->driver.memAlloc(&pointer, std::max<size_t>(bytes, 1)),
                      "allocate " + llvm::Twine(bytes) + " bytes on a GPU that has " +
                          llvm::Twine(gpu->properties.memoryBytes));
    memory.emplace(scope, pointer, gpu->driver.memFree);
    clear(nullptr);
    synchronise(scope);
  }

  /// Needs a context, and only queues the work.
  void clear(CUstream stream) {
    if (bytes)
      gpu->driver.check(gpu->driver.memsetD8Async(address(), 0, bytes, stream), "clear GPU memory");
  }

  uint64_t address() const override { return memory->handle; }
  size_t size() const override { return bytes; }
  void write(const void *source) override { copyToGpu(*gpu, address(), source, bytes); }
  void read(void *destination) const override { copyToHost(*gpu, address(), destination, bytes); }

private:
  std::shared_ptr<const Gpu> gpu;
  size_t bytes;
  std::optional<Resource<CUdeviceptr>> memory;
};

/// Times work on a stream with events.
class Stopwatch {
public:
  explicit Stopwatch(std::shared_ptr<const Gpu> gpu) : gpu(std::move(gpu)) {}

  double time(const ContextScope &scope, CUstream stream, bool emptiesL2,
              llvm::function_ref<void()> enqueue) {
    std::lock_guard lock(mutex);
    const Driver &driver = gpu->driver;
    Resource<CUevent> start = makeEvent(scope), end = makeEvent(scope);
    // Clearing also keeps the GPU busy while the host queues the work, hiding the launch's latency.
    if (emptiesL2)
      evictors.try_emplace(scope.context, gpu, kEvictionFactor * gpu->properties.l2Bytes)
          .first->second.clear(stream);
    driver.check(driver.eventRecord(start.handle, stream), "record an event");
    enqueue();
    driver.check(driver.eventRecord(end.handle, stream), "record an event");
    driver.check(driver.eventSynchronize(end.handle), "wait for a kernel");
    float milliseconds = 0;
    driver.check(driver.eventElapsedTime(&milliseconds, start.handle, end.handle), "time a kernel");
    return milliseconds * 1e-3;
  }

private:
  static Resource<CUevent> makeEvent(const ContextScope &scope) {
    CUevent event = nullptr;
    scope.driver.check(scope.driver.eventCreate(&event, CU_EVENT_DEFAULT), "create an event");
    return {scope, event, scope.driver.eventDestroy};
  }

  std::shared_ptr<const Gpu> gpu;
  std::mutex mutex;
  std::map<CUcontext, GpuBuffer> evictors;
};

/// A kernel's code in one context.
class LoadedKernel {
public:
  LoadedKernel(const ContextScope &scope, const Gpu &gpu, const CompiledKernel &kernel)
      : module(scope, compile(gpu.driver, kernel), gpu.driver.moduleUnload) {
    const Driver &driver = gpu.driver;
    driver.check(driver.moduleGetFunction(&function, module.handle, kernel.entry.c_str()),
                 "find the kernel '" + kernel.entry + "'");

    // The limit is below 1024 when the threads need many registers.
    int maxThreads = query(driver, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (countThreads(kernel) > maxThreads)
      throw OutOfResources("threads", countThreads(kernel), maxThreads);
    int64_t sharedBytes = query(driver, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + kernel.scratchBytes;
    if (sharedBytes > gpu.properties.maxSharedBytesPerBlock)
      throw OutOfResources("shared memory", sharedBytes, gpu.properties.maxSharedBytesPerBlock);
    if (sharedBytes > kDefaultSharedBytes)
      driver.check(driver.funcSetAttribute(function,
                                           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                           kernel.scratchBytes),
                   "reserve shared memory for '" + kernel.entry + "'");
    if (kernel.isCooperative) {
      int perSm = 0;
      driver.check(
          driver.maxActiveBlocksPerSm(&perSm, function, countThreads(kernel), kernel.scratchBytes),
          "query a kernel");
      maxResidentPrograms = int64_t{perSm} * gpu.properties.numSms;
    }
  }

  int query(const Driver &driver, CUfunction_attribute attribute) const {
    int value = 0;
    driver.check(driver.funcGetAttribute(&value, attribute, function), "query a kernel");
    return value;
  }

  CUfunction function = nullptr;
  /// How many programs the GPU can run at once; known only for a cooperative kernel.
  int64_t maxResidentPrograms = 0;

private:
  static CUmodule compile(const Driver &driver, const CompiledKernel &kernel) {
    std::array<char, 8192> log = {};
    std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    std::array<void *, 2> values = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
    CUmodule loaded = nullptr;
    const std::string &image = kernel.cubin.empty() ? kernel.code : kernel.cubin;
    CUresult result = driver.moduleLoadDataEx(&loaded, image.c_str(), options.size(),
                                              options.data(), values.data());
    if (result != CUDA_SUCCESS)
      driver.fail(result,
                  (kernel.cubin.empty() ? "load '" : "load ptxas's cubin of '") + kernel.entry +
                      "' on the GPU",
                  llvm::StringRef(log.data()).trim());
    return loaded;
  }

  Resource<CUmodule> module;
};

class GpuExecutable final : public Executable {
public:
  GpuExecutable(std::shared_ptr<const Gpu> owner, std::shared_ptr<Stopwatch> stopwatch,
                const CompiledKernel &kernel)
      : gpu(std::move(owner)), stopwatch(std::move(stopwatch)), kernel(kernel), plan(kernel) {
    getLoaded(ContextScope(*gpu));
  }

  void launch(const Launch &launch) override {
    ContextScope scope(*gpu);
    enqueue(getLoaded(scope), launch);
  }

  double time(const Launch &launch) override { return time(launch, /*emptiesL2=*/true); }

  double time(const Launch &launch, bool emptiesL2) {
    ContextScope scope(*gpu);
    const LoadedKernel &code = getLoaded(scope);
    return stopwatch->time(scope, static_cast<CUstream>(launch.stream), emptiesL2,
                           [&] { enqueue(code, launch); });
  }

  ThreadUsage queryUsage() {
    ContextScope scope(*gpu);
    const LoadedKernel &code = getLoaded(scope);
    return {code.query(gpu->driver, CU_FUNC_ATTRIBUTE_NUM_REGS),
            code.query(gpu->driver, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)};
  }

private:
  /// A module belongs to the context that loaded it.
  const LoadedKernel &getLoaded(const ContextScope &scope) {
    std::lock_guard lock(mutex);
    return loaded.try_emplace(scope.context, scope, *gpu, kernel).first->second;
  }

  void enqueue(const LoadedKernel &code, const Launch &launch) {
    checkArgumentCount(kernel.entry, kernel.parameters.size(), launch.arguments.size());
    const std::array<int32_t, 3> &grid = launch.grid.size;
    if (llvm::any_of(grid, [](int32_t size) { return size <= 0; }))
      return;
    for (auto [axis, size, limit] : llvm::enumerate(grid, gpu->properties.maxGridSize))
      if (size > limit)
        throw OutOfResources("programs along axis " + std::to_string(axis), size, limit);
    checkCooperativeGrid(kernel.isCooperative, launch.grid, code.maxResidentPrograms);

    auto bits =
        llvm::map_to_vector<32>(launch.arguments, [](const Argument &given) { return given.bits; });
    const Driver &driver = gpu->driver;
    ridge_launcher launcher = {driver.tensorMapEncodeTiled, driver.launchKernel,
                               driver.launchCooperativeKernel, driver.launchKernelEx};
    llvm::SmallVector<CUtensorMap, 4> maps(plan.numMaps);
    llvm::SmallVector<void *, 32> addresses(launch.arguments.size() + 1 + plan.numMaps);
    driver.check(ridge_enqueue(&launcher, code.function, plan.words.data(), grid[0], grid[1],
                               grid[2], bits.data(), static_cast<CUstream>(launch.stream),
                               maps.data(), addresses.data()),
                 llvm::Twine("launch '") + kernel.entry + "'");
  }

  std::shared_ptr<const Gpu> gpu;
  std::shared_ptr<Stopwatch> stopwatch;
  CompiledKernel kernel;
  LaunchPlan plan;
  std::mutex mutex;
  std::map<CUcontext, LoadedKernel> loaded;
};

/// The newest target that the GPU runs. The driver compiles its PTX for any later GPU.
Target chooseTarget(const DeviceProperties &properties) {
  const GpuArchitecture &gpu = GpuArchitecture::findNewestFor(properties.computeCapability);
  if (gpu.computeCapability <= properties.computeCapability)
    return {Target::Kind::Cuda, gpu.computeCapability};
  throw Error(llvm::formatv("the {0} is sm_{1}, and Ridge needs sm_80 or later", properties.name,
                            properties.computeCapability)
                  .str());
}

class GpuDevice final : public Device {
public:
  explicit GpuDevice(int ordinal)
      : ordinal(ordinal), gpu(std::make_shared<Gpu>(ordinal)),
        chosenTarget(chooseTarget(gpu->properties)), stopwatch(std::make_shared<Stopwatch>(gpu)) {}

  std::string name() const override { return "cuda:" + std::to_string(ordinal); }
  Target target() const override { return chosenTarget; }
  bool hasMeaningfulTimes() const override { return true; }
  bool usesHostMemory() const override { return false; }

  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    return std::make_unique<GpuExecutable>(gpu, stopwatch, kernel);
  }
  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<GpuBuffer>(gpu, bytes);
  }
  std::unique_ptr<SparseBuffer> allocateSparse(size_t bytes,
                                               llvm::ArrayRef<ByteRange> used) override {
    if (countBytes(used) >= bytes / 2)
      return std::make_unique<GpuBuffer>(gpu, bytes);
    return mapSparseBuffer(gpu, bytes, used);
  }
  void read(uint64_t address, void *destination, size_t bytes) override {
    copyToHost(*gpu, address, destination, bytes);
  }
  void write(uint64_t address, const void *source, size_t bytes) override {
    copyToGpu(*gpu, address, source, bytes);
  }

private:
  int ordinal;
  std::shared_ptr<const Gpu> gpu;
  Target chosenTarget;
  std::shared_ptr<Stopwatch> stopwatch;
};

} // namespace

std::unique_ptr<Device> openDevice(int ordinal) { return std::make_unique<GpuDevice>(ordinal); }

double timeWarm(Executable &executable, const Launch &launch) {
  return static_cast<GpuExecutable &>(executable).time(launch, /*emptiesL2=*/false);
}

ThreadUsage queryUsage(Executable &executable) {
  return static_cast<GpuExecutable &>(executable).queryUsage();
}

} // namespace ridge::cuda
