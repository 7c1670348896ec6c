#include "python/src/Devices.h"

#include "python/src/Array.h"
#include "python/src/Constants.h"
#include "python/src/Objects.h"

#include "autotune/device/Catalogue.h"
#include "lib/compiler/Devices.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/cpu/StandIn.h"
#include "lib/cuda/CudaDevice.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/ADT/StringMap.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

namespace ridge::python {

/// Null for a device that runs kernels. Throws `Error` for an unknown name.
static const autotune::DeviceDescription *findDescribedCard(llvm::StringRef name) {
  static llvm::StringMap<autotune::DeviceDescription> cards;
  if (name.empty() || namesRunnableDevice(name))
    return nullptr;
  if (!cards.contains(name))
    cards.try_emplace(name, autotune::describeDevice(name));
  return &cards.at(name);
}

const autotune::DeviceDescription *findDescribedCard() {
  return findDescribedCard(std::getenv("RIDGE_DEVICE"));
}

static Target getTarget(llvm::StringRef name) {
  const autotune::DeviceDescription *card = findDescribedCard(name);
  return card ? card->target : getDevice(name).target();
}

Device &getDevice(llvm::StringRef name) {
  // Never destroyed, since Python may free kernels after static destructors have run.
  static auto &devices = *new llvm::StringMap<std::unique_ptr<Device>>;
  std::unique_ptr<Device> &device = devices[name];
  // Each described card has a CPU of its own to stand in, since winners are kept by device.
  if (!device) {
    const autotune::DeviceDescription *card = findDescribedCard(name);
    device = card ? cpu::openStandIn(card->units) : openDevice(name);
  }
  return *device;
}

Device &getHostDevice() {
  llvm::StringRef name = std::getenv("RIDGE_DEVICE");
  return getDevice(name.empty() || name.split(':').first == "cuda" ? "cpu" : name);
}

Device &getCudaDevice(int ordinal) { return getDevice("cuda:" + std::to_string(ordinal)); }

void *getCurrentStream(int ordinal) {
  static const Name kCuda("cuda"), kIsInitialized("is_initialized"),
      kCurrentStream("current_stream"), kCudaStream("cuda_stream");
  nb::object torch = getImportedModule("torch");
  if (!torch)
    return nullptr;
  nb::object cuda = kCuda.of(torch);
  if (!kIsInitialized.callOn(cuda).is(Py_True))
    return nullptr;
  nb::object stream = kCurrentStream.of(cuda)(ordinal);
  return reinterpret_cast<void *>(nb::cast<uintptr_t>(kCudaStream.of(stream)));
}

static Array requireArray(nb::handle object) {
  if (std::optional<Array> array = inspectArray(object))
    return *array;
  nb::raise_type_error("expected an array, not %s", getTypeName(object).c_str());
}

static void bindArrays(nb::module_ &module) {
  nb::class_<Array>(module, "Array")
      .def(
          "__init__",
          [](Array *self, const std::string &type, uint64_t address, uint64_t begin, uint64_t end,
             std::optional<int> cudaOrdinal, bool isReadOnly,
             std::pair<uint64_t, uint64_t> allocation) {
            new (self) Array{parseTypeName(type),
                             {address, begin, end},
                             cudaOrdinal,
                             isReadOnly,
                             {allocation.first, allocation.second}};
          },
          nb::arg("type"), nb::arg("address") = 0, nb::arg("begin") = 0, nb::arg("end") = 0,
          nb::arg("cuda_ordinal") = nb::none(), nb::arg("is_read_only") = false,
          nb::arg("allocation") = std::pair(0, 0))
      .def_static("of", requireArray)
      .def_prop_ro("dtype", [](const Array &array) { return toString(array.type).str(); })
      .def_prop_ro("address", [](const Array &array) { return array.argument.bits; })
      .def_prop_ro("begin", [](const Array &array) { return array.argument.begin; })
      .def_prop_ro("end", [](const Array &array) { return array.argument.end; })
      .def_prop_ro("is_meta", [](const Array &array) { return isMeta(array.argument); })
      .def_ro("cuda_ordinal", &Array::cudaOrdinal)
      .def_ro("is_read_only", &Array::isReadOnly)
      .def_prop_ro("allocation", [](const Array &array) {
        return std::pair(array.allocation.begin, array.allocation.end);
      });

  module.def("get_element_type", [](nb::handle dtype) -> std::optional<std::string> {
    if (std::optional<ElementType> type = getElementType(dtype))
      return toString(*type).str();
    return std::nullopt;
  });
}

static void bindBuffers(nb::module_ &module) {
  nb::class_<Buffer>(module, "Buffer")
      .def_static("copy_to",
                  [](const std::string &device, const nb::bytes &data) {
                    std::unique_ptr<Buffer> buffer = getDevice(device).allocate(data.size());
                    buffer->write(data.data());
                    return buffer;
                  })
      .def_prop_ro("address", &Buffer::address)
      .def("read", [](const Buffer &buffer) {
        std::string data(buffer.size(), '\0');
        buffer.read(data.data());
        return nb::bytes(data.data(), data.size());
      });
}

/// Under the keys that Triton's driver uses.
static nb::dict queryCudaDevice(int ordinal) {
  cuda::DeviceProperties gpu = cuda::queryDevice(ordinal);
  nb::dict properties;
  properties["multiprocessor_count"] = gpu.numSms;
  properties["max_shared_mem"] = gpu.maxSharedBytesPerBlock;
  properties["max_num_regs"] = gpu.registersPerSm;
  properties["sm_clock_rate"] = static_cast<int64_t>(gpu.clockHz / 1000);
  properties["mem_clock_rate"] = static_cast<int64_t>(gpu.memoryClockHz / 1000);
  properties["mem_bus_width"] = gpu.memoryBusBits;
  return properties;
}

/// The limits of a device's target, under the keys that Triton's driver uses.
static nb::dict describeGpuTarget(const std::string &device) {
  const SmLimits &sm = GpuArchitecture::of(getTarget(device)).sm;
  nb::dict properties;
  properties["max_shared_mem"] = sm.maxSharedBytesPerProgram;
  properties["max_num_regs"] = sm.registers;
  properties["warpSize"] = sm.warpSize;
  properties["max_threads_per_sm"] = sm.maxWarps * sm.warpSize;
  properties["shared_mem_per_sm"] = sm.sharedBytes;
  return properties;
}

/// The described card, if there is one.
static nb::dict describeTypicalCard(int computeCapability) {
  autotune::DeviceDescription card =
      findDescribedCard() ? *findDescribedCard() : autotune::getTypicalCard(computeCapability);
  nb::dict properties, rates;
  for (autotune::Pipe pipe : autotune::kAllPipes)
    rates[toString(pipe).str().c_str()] = card.peak[pipe] / card.units / card.clockHz;
  properties["name"] = card.product;
  properties["operations_per_sm_clock"] = rates;
  properties["sms"] = card.units;
  properties["clock_hz"] = card.clockHz;
  properties["l2_bytes"] = card.findLevel("l2")->capacity;
  properties["dram_bytes_per_s"] = card.memory.back().bandwidth;
  return properties;
}

void bindDevices(nb::module_ &module) {
  bindArrays(module);
  bindBuffers(module);
  module.def("count_cuda_devices", cuda::countDevices);
  module.def("query_cuda_device", queryCudaDevice);
  module.def("describe_gpu_target", describeGpuTarget);
  module.def("describe_typical_card", describeTypicalCard);
  module.def("list_gpu_targets", [] {
    nb::list capabilities;
    for (const GpuArchitecture &gpu : kGpuArchitectures)
      capabilities.append(gpu.computeCapability);
    return capabilities;
  });
  module.def("is_gpu_described",
             [] { return findDescribedCard() && findDescribedCard()->isGpu(); });
  module.def("count_threads", numThreads);
  module.def("get_default_device", getDefaultDeviceName);
  module.def("get_compute_capability",
             [](const std::string &device) { return getTarget(device).computeCapability; });
}

} // namespace ridge::python
