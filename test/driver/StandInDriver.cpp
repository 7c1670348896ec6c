// The entry points of the stand-in libcuda.so.1. Only the current version of each is exported, so
// a program that asks for an older ABI finds nothing.
//
// STAND_IN_INIT_ERROR=<number> makes cuInit fail with that result, and STAND_IN_REFUSES_MAPS=1
// makes cuTensorMapEncodeTiled fail. STAND_IN_MEMORY_MIB=<number> leaves only so much memory free.

#include "test/driver/StandInMachine.h"

#include "lib/emulator/TensorMap.h"

#include <cstring>
#include <mutex>

// This driver predates the second version of the function, as those before CUDA 12.8 do.
#undef cuEventElapsedTime
extern "C" __attribute__((visibility("default"))) CUresult cuEventElapsedTime(float *milliseconds,
                                                                              CUevent start,
                                                                              CUevent end);

using namespace ridge;
using namespace ridge::standin;

static constexpr int kDefaultSharedBytes = 48 * 1024, kMaxThreads = 1024;

static Machine &machine = *new Machine;

static CUresult serve(llvm::function_ref<void()> call) {
  static std::mutex &mutex = *new std::mutex;
  std::lock_guard lock(mutex);
  try {
    require(machine.isInitialised, CUDA_ERROR_NOT_INITIALIZED);
    call();
    return CUDA_SUCCESS;
  } catch (const Failure &failure) {
    return failure.result;
  }
}

size_t standInCountObjects() {
  return machine.numAllocations() + machine.modules.size() + machine.events.size();
}

static size_t numCooperativeLaunches = 0, lastClusterBlocks = 0;

size_t standInCountCooperativeLaunches() { return numCooperativeLaunches; }

size_t standInGetClusterBlocks() { return lastClusterBlocks; }

CUresult cuInit(unsigned flags) {
  if (const char *error = std::getenv("STAND_IN_INIT_ERROR"))
    return static_cast<CUresult>(std::atoi(error));
  machine.isInitialised = flags == 0;
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult explain(CUresult error, unsigned part, const char **text) {
  static const std::map<CUresult, std::array<const char *, 2>> kErrors = {
      {CUDA_ERROR_OUT_OF_MEMORY, {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"}},
      {CUDA_ERROR_NO_DEVICE, {"CUDA_ERROR_NO_DEVICE", "no device"}},
      {CUDA_ERROR_INVALID_PTX, {"CUDA_ERROR_INVALID_PTX", "the PTX does not compile"}},
      {CUDA_ERROR_ILLEGAL_ADDRESS, {"CUDA_ERROR_ILLEGAL_ADDRESS", "illegal address"}},
      {CUDA_ERROR_LAUNCH_FAILED, {"CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"}},
  };
  auto found = kErrors.find(error);
  *text = found == kErrors.end() ? nullptr : found->second[part];
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **name) { return explain(error, 0, name); }
CUresult cuGetErrorString(CUresult error, const char **text) { return explain(error, 1, text); }

CUresult cuDriverGetVersion(int *version) {
  *version = 12040;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  return serve([&] { *count = machine.cards.size(); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return serve([&] { machine.card(*device = ordinal); });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return serve([&] { std::snprintf(name, length, "%s", machine.card(device).name); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return serve([&] {
    require(machine.card(device).attributes.contains(attribute));
    *value = machine.card(device).attributes.at(attribute);
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return serve([&] {
    machine.card(device);
    *bytes = kMemoryBytes;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return serve([&] {
    machine.card(device);
    *context = &machine.contexts[device];
    ++(*context)->numHolders;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return serve([&] {
    machine.card(device);
    require(machine.contexts[device].numHolders > 0, CUDA_ERROR_INVALID_CONTEXT);
    --machine.contexts[device].numHolders;
  });
}

CUcontext standInCreateContext(CUdevice device) {
  return &machine.contexts.emplace_back(CUctx_st{device, 1});
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return serve([&] {
    *context = Machine::contextStack().empty() ? nullptr : Machine::contextStack().back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return serve([&] {
    if (!Machine::contextStack().empty())
      Machine::contextStack().pop_back();
    if (context)
      Machine::contextStack().push_back(context);
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return serve([&] { *device = machine.current()->device; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return serve([&] {
    require(context, CUDA_ERROR_INVALID_CONTEXT);
    Machine::contextStack().push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return serve([&] {
    require(!Machine::contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    *context = Machine::contextStack().back();
    Machine::contextStack().pop_back();
  });
}

CUresult cuCtxSynchronize() {
  return serve([&] { machine.finish(std::nullopt); });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return serve([&] { *address = machine.allocate(bytes); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return serve([&] { machine.free(address); });
}

static void checkProperties(const CUmemAllocationProp &properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
          properties.location.id == machine.current()->device);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags) {
  return serve([&] {
    checkProperties(*properties);
    *bytes = kGranuleBytes;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags) {
  return serve([&] {
    require(!alignment && !wanted && !flags);
    *address = machine.reserve(bytes);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return serve([&] { machine.unreserve(address, bytes); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *piece, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
  return serve([&] {
    require(!flags);
    checkProperties(*properties);
    *piece = machine.createPiece(bytes);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle piece) {
  return serve([&] { machine.releasePiece(piece); });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle piece, unsigned long long flags) {
  return serve([&] {
    require(!offset && !flags);
    machine.map(address, bytes, piece);
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return serve([&] { machine.unmap(address, bytes); });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
  return serve([&] {
    require(count == 1 && access->location.id == machine.current()->device &&
            access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    machine.grantAccess(address, bytes);
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr address, const void *source, size_t bytes) {
  return serve([&] {
    machine.checkRange(address, bytes);
    // Pageable memory is staged, and reaches the GPU in the default stream's own time.
    machine.enqueue(nullptr,
                    [address, staged = std::string(static_cast<const char *>(source), bytes)] {
                      llvm::copy(staged, reinterpret_cast<char *>(address));
                    });
  });
}

CUresult cuMemcpyDtoH(void *destination, CUdeviceptr address, size_t bytes) {
  return serve([&] {
    machine.checkRange(address, bytes);
    machine.finish(nullptr);
    machine.withMemory([&] { std::memcpy(destination, reinterpret_cast<void *>(address), bytes); });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  return serve([&] {
    machine.checkRange(address, bytes);
    machine.enqueue(stream, [=] {
      std::memset(reinterpret_cast<void *>(address), value, bytes);
      machine.seconds += kClearSeconds;
    });
  });
}

static void writeLog(llvm::ArrayRef<CUjit_option> options, void **values, const char *text) {
  const auto *log = llvm::find(options, CU_JIT_ERROR_LOG_BUFFER);
  const auto *size = llvm::find(options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (log != options.end() && size != options.end())
    std::snprintf(static_cast<char *>(values[log - options.begin()]),
                  reinterpret_cast<size_t>(values[size - options.begin()]), "%s", text);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **values) {
  return serve([&] {
    CUcontext context = machine.current();
    try {
      auto code = std::make_shared<emulator::Module>(static_cast<const char *>(image));
      code->checkRunsOn(machine.card(context->device).computeCapability());
      *module = &machine.modules.emplace_back(CUmod_st{context, std::move(code)});
    } catch (const Error &error) {
      writeLog({options, numOptions}, values, error.what());
      throw Failure{CUDA_ERROR_INVALID_PTX};
    }
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return serve([&] { machine.destroy(machine.modules, module); });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return serve([&] {
    const emulator::Module &code = *machine.own(machine.modules, module).code;
    require(code.file().findFunction(name).has_value(), CUDA_ERROR_NOT_FOUND);
    const emulator::Kernel &kernel = code.kernel(name);
    int limit = kDefaultSharedBytes - kernel.staticSharedBytes;
    *function =
        &module->functions.try_emplace(name, CUfunc_st{module, &kernel, limit}).first->second;
  });
}

static int maxThreadsOf(CUfunction function) {
  return function->kernel->syntax->maxThreads.value_or(kMaxThreads);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  return serve([&] {
    machine.own(machine.modules, function->module);
    // Nothing assembles the PTX here, so the usage is made up.
    if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ||
        attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) {
      *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 40 : 8;
      return;
    }
    bool isThreads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    require(isThreads || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    *value = isThreads ? maxThreadsOf(function) : function->kernel->staticSharedBytes;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return serve([&] {
    const Card &card = machine.card(machine.own(machine.modules, function->module).context->device);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
            value + function->kernel->staticSharedBytes <=
                emulator::maxSharedBytes(card.computeCapability()));
    function->maxDynamicSharedBytes = value;
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *given, CUfunction function, void **values,
                          void **extra) {
  return serve([&] {
    const Card &card = machine.card(machine.own(machine.modules, function->module).context->device);
    emulator::LaunchConfig config{{given->gridDimX, given->gridDimY, given->gridDimZ},
                                  {given->blockDimX, given->blockDimY, given->blockDimZ},
                                  given->sharedMemBytes};
    for (const CUlaunchAttribute &attribute : llvm::ArrayRef(given->attrs, given->numAttrs)) {
      require(attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
      auto [x, y, z] = attribute.value.clusterDim;
      uint64_t blocks = emulator::volumeOf(config.cluster.emplace(emulator::Dim3{x, y, z}));
      // More than 8 blocks need an attribute of the function, which Ridge never sets.
      require(card.computeCapability() >= 90 && blocks >= 1 && blocks <= 8 &&
                  config.grid[0] % x == 0 && config.grid[1] % y == 0 && config.grid[2] % z == 0,
              CUDA_ERROR_INVALID_CLUSTER_SIZE);
      lastClusterBlocks = blocks;
    }
    for (auto [axis, size] : llvm::enumerate(config.grid))
      require(size >= 1 && int64_t{size} <= card.attributes.at(static_cast<CUdevice_attribute>(
                                                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis)));
    require(!extra && int64_t{given->sharedMemBytes} <= function->maxDynamicSharedBytes);
    require(std::cmp_less_equal(emulator::volumeOf(config.block), maxThreadsOf(function)),
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    for (auto [index, parameter] : llvm::enumerate(function->kernel->parameters))
      config.arguments.push_back(emulator::LaunchArgument::ofBytes(values[index], parameter.bytes));
    machine.enqueueKernel(given->hStream, *function, std::move(config));
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void **values, void **extra) {
  CUlaunchConfig config{gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream};
  return cuLaunchKernelEx(&config, function, values, extra);
}

/// The emulator promises only that a grid of one program for each multiprocessor runs at once.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, CUfunction function, int threads,
                                                     size_t sharedBytes) {
  return serve([&] {
    machine.own(machine.modules, function->module);
    *count = threads <= maxThreadsOf(function) &&
             std::cmp_less_equal(sharedBytes, function->maxDynamicSharedBytes);
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gridX, unsigned gridY,
                                   unsigned gridZ, unsigned blockX, unsigned blockY,
                                   unsigned blockZ, unsigned sharedBytes, CUstream stream,
                                   void **values) {
  CUresult result = serve([&] {
    const Card &card = machine.card(machine.own(machine.modules, function->module).context->device);
    require(int64_t{gridX} * gridY * gridZ <=
                card.attributes.at(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    ++numCooperativeLaunches;
  });
  return result != CUDA_SUCCESS ? result
                                : cuLaunchKernel(function, gridX, gridY, gridZ, blockX, blockY,
                                                 blockZ, sharedBytes, stream, values, nullptr);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  // The driver numbers the types in another order than PTX.
  using enum emulator::TensorMap::Element;
  static constexpr std::array kElements = {U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16};
  return serve([&] {
    require(machine.card(machine.current()->device).computeCapability() >= 90,
            CUDA_ERROR_NOT_SUPPORTED);
    require(!std::getenv("STAND_IN_REFUSES_MAPS") && reinterpret_cast<size_t>(encoded) % 64 == 0 &&
            type < kElements.size() && rank >= 1 && rank <= emulator::TensorMap::kMaxRank);
    emulator::TensorMap map{.address = reinterpret_cast<uint64_t>(address),
                            .rankMinusOne = rank - 1,
                            .element = llvm::to_underlying(kElements[type]),
                            .interleave = interleave,
                            .swizzle = swizzle,
                            .fill = fill};
    std::copy_n(sizes, rank, map.sizes.begin());
    std::copy_n(strides, rank - 1, map.strides.begin());
    std::copy_n(box, rank, map.box.begin());
    std::copy_n(elementStrides, rank, map.elementStrides.begin());
    require(std::equal(sizes, sizes + rank, map.sizes.begin()) && !map.findViolation());
    std::memcpy(encoded, &map, sizeof map);
  });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return serve([&] {
    *stream = &machine.streams.emplace_back(
        CUstream_st{machine.current(), flags == CU_STREAM_NON_BLOCKING});
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return serve([&] {
    require(flags == CU_EVENT_DEFAULT);
    *event = &machine.events.emplace_back(CUevent_st{machine.current()});
  });
}

CUresult cuEventDestroy(CUevent event) {
  return serve([&] { machine.destroy(machine.events, event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve([&] {
    machine.own(machine.events, event).stream = stream;
    event->seconds = std::make_shared<std::optional<double>>();
    machine.enqueue(stream, [reached = event->seconds] { *reached = machine.seconds; });
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return serve([&] { machine.finish(machine.own(machine.events, event).stream); });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return serve([&] {
    for (CUevent event : {start, end}) {
      require(machine.own(machine.events, event).seconds != nullptr, CUDA_ERROR_INVALID_HANDLE);
      require(event->seconds->has_value(), CUDA_ERROR_NOT_READY);
    }
    *milliseconds = (**end->seconds - **start->seconds) * 1e3;
  });
}
