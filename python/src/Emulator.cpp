#include "python/src/Array.h"
#include "python/src/NativeWork.h"

#include "lib/emulator/Launch.h"
#include "lib/emulator/TensorMap.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

/// An array, and what reports call it.
using NamedArray = std::pair<std::string, Array>;

static emulator::Span toSpan(const NamedArray &named) {
  const auto &[name, array] = named;
  if (array.cudaOrdinal)
    nb::raise_type_error("%s is on a GPU, but the emulator works on host memory", name.c_str());
  if (isMeta(array.argument))
    nb::raise_type_error("%s is a meta tensor, which has no memory", name.c_str());
  return {name, array.argument.begin, array.argument.end, array.argument.bits, !array.isReadOnly};
}

/// Each argument is `bytes` or a `NamedArray`. Returns the counters as JSON.
static std::string launch(std::string ptx, const std::string &entry, emulator::Dim3 grid,
                          emulator::Dim3 block, uint64_t sharedBytes, const nb::list &arguments,
                          const std::vector<NamedArray> &reachable, bool checksOrdering,
                          bool checksProgramOrder, std::optional<emulator::Dim3> cluster) {
  emulator::LaunchConfig config{grid, block, sharedBytes};
  config.cluster = cluster;
  config.checksOrdering = checksOrdering;
  config.checksProgramOrder = checksProgramOrder;
  auto add = [&](const NamedArray &named) {
    const auto &[name, array] = named;
    config.arrays.push_back({name, array.argument, byteWidth(array.type), !array.isReadOnly});
    return toSpan(named);
  };
  for (nb::handle argument : arguments) {
    nb::bytes value;
    config.arguments.push_back(
        nb::try_cast(argument, value)
            ? emulator::LaunchArgument::ofBytes(value.data(), value.size())
            : emulator::LaunchArgument::ofPointer(add(nb::cast<NamedArray>(argument))));
  }
  for (const NamedArray &array : reachable)
    config.otherSpans.push_back(add(array));

  nb::gil_scoped_release released;
  emulator::Profile profile = emulator::launch(emulator::Module(std::move(ptx)), entry, config);
  return llvm::formatv("{0}", llvm::json::Value(toJson(profile)));
}

static emulator::TensorMap::Element toTensorElement(ElementType type) {
  using enum emulator::TensorMap::Element;
  if (type == ElementType::BF16)
    return BF16;
  bool isSigned = isSignedInteger(type);
  switch (byteWidth(type)) {
  case 1:
    return U8;
  case 2:
    return isFloat(type) ? F16 : U16;
  case 4:
    return isFloat(type) ? F32 : isSigned ? S32 : U32;
  default:
    return isFloat(type) ? F64 : isSigned ? S64 : U64;
  }
}

/// The lists start with the contiguous axis, which has no stride.
static nb::bytes encodeTensorMap(const Array &array, const std::vector<uint32_t> &sizes,
                                 const std::vector<uint64_t> &strides,
                                 const std::vector<uint32_t> &box, uint32_t swizzle) {
  constexpr size_t kMaxRank = emulator::TensorMap::kMaxRank;
  emulator::TensorMap map{.address = array.argument.bits,
                          .rankMinusOne = static_cast<uint32_t>(sizes.size() - 1),
                          .element = llvm::to_underlying(toTensorElement(array.type)),
                          .swizzle = swizzle};
  llvm::copy(llvm::ArrayRef(sizes).take_front(kMaxRank), map.sizes.begin());
  llvm::copy(llvm::ArrayRef(strides).take_front(kMaxRank - 1), map.strides.begin());
  llvm::copy(llvm::ArrayRef(box).take_front(kMaxRank), map.box.begin());
  map.elementStrides.fill(1);
  if (std::optional<std::string> violation = map.findViolation())
    throw nb::value_error(("invalid tensor map: " + *violation).c_str());
  return nb::bytes(&map, sizeof map);
}

void bindEmulator(nb::module_ &module) {
  emulator::setInterruptPoll(pollSignals);
  nb::module_ submodule = module.def_submodule("emulator");
  submodule.def("launch", launch);
  submodule.def("encode_tensor_map", encodeTensorMap);
}

} // namespace ridge::python
