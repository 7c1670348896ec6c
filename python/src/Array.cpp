#include "python/src/Array.h"

#include "python/src/Devices.h"
#include "python/src/Objects.h"
#include "python/src/TensorView.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSwitch.h"

#include <nanobind/ndarray.h>

#include <cstring>

namespace ridge::python {

using enum ElementType;

namespace {

/// What `__array_struct__` points to. Unlike DLPack and the buffer protocol, NumPy offers it for
/// the types of ml_dtypes too.
struct NumPyInterface {
  static constexpr int kWriteable = 0x400;

  int two;
  int rank;
  char typeKind;
  int itemBytes;
  int flags;
  const Py_ssize_t *shape;
  const Py_ssize_t *strides;
  const void *data;
};

enum class Protocol : uint8_t { None, NumPy, NumPyScalar, Torch, DLPack, Address, Own };

} // namespace

static Protocol findProtocol(nb::handle type) {
  if (nb::issubclass(type, nb::type<Array>()))
    return Protocol::Own;
  if (isSubclass(type, "numpy", "ndarray"))
    return Protocol::NumPy;
  if (isSubclass(type, "numpy", "generic"))
    return Protocol::NumPyScalar;
  if (isSubclass(type, "torch", "Tensor"))
    return Protocol::Torch;
  return Protocol::None;
}

static Protocol getProtocol(nb::handle object) {
  static IdentityCache<Protocol> protocols;
  static const Name kDLPack("__dlpack__"), kDataPtr("data_ptr");
  Protocol protocol = protocols.get(object.type(), findProtocol);
  if (protocol != Protocol::None || PyType_Check(object.ptr()))
    return protocol;
  // The object is asked and not its type, since a proxy forwards the method.
  if (kDLPack.findIn(object))
    return Protocol::DLPack;
  return kDataPtr.findIn(object) ? Protocol::Address : Protocol::None;
}

static std::optional<ElementType> findElementType(nb::handle dtype) {
  nb::str text(dtype);
  llvm::StringRef name = text.c_str();
  name.consume_front("torch.");
  return llvm::StringSwitch<std::optional<ElementType>>(name)
      .Case("bool", I1)
      .Case("int8", I8)
      .Case("int16", I16)
      .Case("int32", I32)
      .Case("int64", I64)
      .Case("uint8", U8)
      .Case("uint16", U16)
      .Case("uint32", U32)
      .Case("uint64", U64)
      .Case("float8_e4m3fn", F8E4M3)
      .Case("float8_e5m2", F8E5M2)
      .Case("float16", F16)
      .Case("bfloat16", BF16)
      .Case("float32", F32)
      .Case("float64", F64)
      .Default(std::nullopt);
}

std::optional<ElementType> getElementType(nb::handle dtype) {
  static IdentityCache<std::optional<ElementType>> types;
  return types.get(dtype, findElementType);
}

static ElementType readElementType(nb::handle array) {
  static const Name kDtype("dtype");
  nb::object dtype = kDtype.of(array);
  if (std::optional<ElementType> type = getElementType(dtype))
    return *type;
  nb::raise_type_error("kernels have no type for elements of %s", nb::str(dtype).c_str());
}

/// Sets the array's `argument` and `axes`. `getAxis(i)` gives an `ArrayAxis`.
template <typename GetAxis>
static void measure(Array &array, uint64_t address, size_t rank, GetAxis getAxis) {
  Argument &argument = array.argument = Argument::ofBuffer(address, byteWidth(array.type));
  uint64_t filled = byteWidth(array.type);
  for (size_t axis = 0; axis < rank; ++axis) {
    auto [size, stride] = getAxis(axis);
    if (size == 0) {
      argument = Argument::ofBuffer(address, 0);
      return;
    }
    (stride < 0 ? argument.begin : argument.end) += (size - 1) * stride;
    filled *= stride == 0 ? 1 : size;
  }
  for (size_t axis = 0; axis < rank && filled < argument.end - argument.begin; ++axis)
    array.axes.push_back(getAxis(axis));
}

/// A tensor's storage, or nothing if that has only `ownBytes`, which saves most launches a call.
static ByteRange findStorage(nb::handle tensor, uint64_t ownBytes = 0) {
  static const Name kStorage("untyped_storage"), kBytes("nbytes"), kDataPtr("data_ptr");
  try {
    nb::object storage = kStorage.callOn(tensor);
    auto bytes = nb::cast<uint64_t>(kBytes.callOn(storage));
    if (bytes == ownBytes)
      return {};
    auto begin = nb::cast<uint64_t>(kDataPtr.callOn(storage));
    return {begin, begin + bytes};
  } catch (nb::python_error &error) {
    // Something that only imitates a tensor need not have a storage.
    if (!error.matches(PyExc_AttributeError))
      throw;
    return {};
  }
}

static const NumPyInterface &getInterface(nb::handle capsule) {
  return *static_cast<const NumPyInterface *>(nb::borrow<nb::capsule>(capsule).data());
}

/// The memory of the array, tensor or buffer that a NumPy array's chain of bases ends in.
static ByteRange findBase(nb::handle array) {
  static const Name kBase("base"), kBytes("nbytes"), kInterface("__array_struct__");
  nb::object owner;
  for (nb::object base = kBase.of(array); base && !base.is_none(); base = kBase.findIn(base))
    owner = base;
  if (!owner)
    return {};
  if (getProtocol(owner) == Protocol::Torch)
    return findStorage(owner);
  const void *data = nullptr;
  if (getProtocol(owner) == Protocol::NumPy) {
    data = getInterface(kInterface.of(owner)).data;
  } else if (PyObject_CheckBuffer(owner.ptr())) {
    owner = takeResult(PyMemoryView_FromObject(owner.ptr()));
    data = PyMemoryView_GET_BUFFER(owner.ptr())->buf;
  } else {
    return {};
  }
  auto begin = reinterpret_cast<uint64_t>(data);
  return {begin, begin + nb::cast<uint64_t>(kBytes.of(owner))};
}

static Array inspectNumPy(nb::handle object) {
  static const Name kInterface("__array_struct__");
  ElementType type = readElementType(object);
  nb::object capsule = kInterface.of(object);
  const NumPyInterface &array = getInterface(capsule);
  Array result{.type = type,
               .isReadOnly = !(array.flags & NumPyInterface::kWriteable),
               .allocation = findBase(object)};
  measure(result, reinterpret_cast<uint64_t>(array.data), array.rank,
          [&](size_t axis) { return ArrayAxis{array.shape[axis], array.strides[axis]}; });
  return result;
}

[[noreturn]] static void rejectHollow(nb::handle array) {
  nb::raise_type_error("this %s has no memory that holds its elements; fake, zero, sparse and "
                       "wrapper tensors must be made dense and real first",
                       getTypeName(array).c_str());
}

/// A view of no memory has its offset for an address. Real memory seldom lies this low.
static constexpr uint64_t kLowAddresses = uint64_t{1} << 40;

/// The address of a tensor's first element, or 0 if it has no memory.
static uint64_t readAddress(nb::handle tensor, ElementType type) {
  static const Name kDataPtr("data_ptr"), kStorageOffset("storage_offset");
  try {
    auto address = nb::cast<uint64_t>(kDataPtr.callOn(tensor));
    bool isOffset = address < kLowAddresses &&
                    address == nb::cast<uint64_t>(kStorageOffset.callOn(tensor)) * byteWidth(type);
    return isOffset ? 0 : address;
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_RuntimeError))
      throw;
    rejectHollow(tensor);
  }
}

/// Views of one storage get addresses in one stretch.
static uint64_t makeUpAddress(nb::handle tensor, ElementType type) {
  static const Name kStorage("untyped_storage"), kIdentity("_cdata"),
      kStorageOffset("storage_offset");
  static constexpr uint64_t kStretch = uint64_t{1} << 42;
  static llvm::DenseMap<uint64_t, uint64_t> stretches;
  auto storage = nb::cast<uint64_t>(kIdentity.of(kStorage.callOn(tensor)));
  uint64_t stretch = stretches.try_emplace(storage, stretches.size()).first->second;
  return kMetaAddresses.begin + stretch % (kMetaAddresses.size() / kStretch) * kStretch +
         nb::cast<uint64_t>(kStorageOffset.callOn(tensor)) * byteWidth(type);
}

/// `__dlpack__` would take microseconds here, and refuses tensors that require a gradient.
static Array inspectTorch(nb::handle tensor) {
  static const Name kIsCpu("is_cpu"), kIsCuda("is_cuda"), kIsMeta("is_meta"), kDevice("device"),
      kGetDevice("get_device"), kIsContiguous("is_contiguous"), kNumel("numel"), kShape("shape"),
      kStride("stride");
  Array array{.type = readElementType(tensor)};
  if (std::optional<nb::dlpack::dltensor> view = viewTensor(tensor);
      view && view->device.device_type == nb::device::cpu::value &&
      reinterpret_cast<uint64_t>(view->data) >= kLowAddresses) {
    measure(array, reinterpret_cast<uint64_t>(view->data) + view->byte_offset, view->ndim,
            [&](size_t axis) {
              return ArrayAxis{view->shape[axis], view->strides[axis] * byteWidth(array.type)};
            });
    array.allocation = findStorage(tensor, array.argument.end - array.argument.begin);
    return array;
  }
  bool isOnMeta = false;
  if (!kIsCpu.of(tensor).is(Py_True)) {
    if (kIsCuda.of(tensor).is(Py_True))
      array.cudaOrdinal = nb::cast<int>(kGetDevice.callOn(tensor));
    else if (kIsMeta.findIn(tensor).is(Py_True))
      isOnMeta = true;
    else
      nb::raise_type_error("kernels cannot reach a tensor on the device '%s'",
                           nb::str(kDevice.of(tensor)).c_str());
  }
  uint64_t address = isOnMeta ? makeUpAddress(tensor, array.type) : readAddress(tensor, array.type);
  if (!address && nb::cast<uint64_t>(kNumel.callOn(tensor)))
    rejectHollow(tensor);
  if (kIsContiguous.callOn(tensor).is(Py_True)) {
    auto count = nb::cast<uint64_t>(kNumel.callOn(tensor));
    array.argument = Argument::ofBuffer(address, count * byteWidth(array.type));
  } else {
    nb::tuple shape(kShape.of(tensor)), strides(kStride.callOn(tensor));
    measure(array, address, shape.size(), [&](size_t axis) {
      return ArrayAxis{nb::cast<int64_t>(shape[axis]),
                       nb::cast<int64_t>(strides[axis]) * byteWidth(array.type)};
    });
  }
  if (address)
    array.allocation = findStorage(tensor, array.argument.end - array.argument.begin);
  return array;
}

static ElementType convertDLPackType(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  static constexpr std::pair<ElementType, nb::dlpack::dtype_code> kCodes[] = {
      {I1, Bool},   {I8, Int},      {I16, Int},   {I32, Int},   {I64, Int},
      {U8, UInt},   {U16, UInt},    {U32, UInt},  {U64, UInt},  {F8E4M3, Float8_E4M3FN},
      {F16, Float}, {BF16, Bfloat}, {F32, Float}, {F64, Float}, {F8E5M2, Float8_E5M2}};
  for (auto [type, code] : kCodes)
    if (dtype.code == uint8_t(code) && dtype.bits == 8 * byteWidth(type) && dtype.lanes == 1)
      return type;
  nb::raise_type_error("kernels have no type for DLPack's type code %d with %d bits", dtype.code,
                       dtype.bits);
}

static bool isOnGpu(int device) {
  return device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
}

/// For an array on a GPU, a capsule that is made for the stream of the launch, which the producer
/// then makes wait for its own work. Any other array stands for itself.
static nb::object exportForLaunch(nb::handle array) {
  static const Name kExport("__dlpack__"), kDevice("__dlpack_device__");
  static constexpr uintptr_t kLegacyDefaultStream = 1;
  nb::object getDevice = kDevice.findIn(array);
  nb::object device = getDevice ? getDevice() : nb::object();
  if (!device || !isOnGpu(nb::cast<int>(nb::int_(device[0]))))
    return nb::borrow(array);
  auto stream = reinterpret_cast<uintptr_t>(getCurrentStream(nb::cast<int>(device[1])));
  stream = stream ? stream : kLegacyDefaultStream;
  try {
    return kExport.of(array)(nb::arg("stream") = stream,
                             nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (nb::python_error &error) {
    // This is how a producer from before DLPack 1.0 makes itself known.
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return kExport.of(array)(nb::arg("stream") = stream);
}

static Array inspectDLPack(nb::handle object) {
  // nanobind looks for the method in the type alone.
  if (!nb::hasattr(object.type(), "__dlpack__"))
    return inspectDLPack(nb::module_::import_("ridge._proxies").attr("ForwardedArray")(object));
  nb::object source = exportForLaunch(object);
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> view;
  bool isWritable = nb::try_cast(source, writable, /*convert=*/false);
  if (isWritable)
    view = nb::ndarray<nb::ro>(writable);
  else if (!nb::try_cast(source, view, /*convert=*/false))
    nb::raise_type_error("this %s cannot be exported through DLPack", getTypeName(object).c_str());

  Array array{.type = convertDLPackType(view.dtype()), .isReadOnly = !isWritable};
  int device = view.device_type();
  if (isOnGpu(device))
    array.cudaOrdinal = view.device_id();
  else if (device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    nb::raise_type_error("kernels cannot reach an array on DLPack's device type %d", device);
  if (!view.data_handle() && view.size())
    rejectHollow(object);
  measure(array, reinterpret_cast<uint64_t>(view.data()), view.ndim(), [&](size_t axis) {
    return ArrayAxis{static_cast<int64_t>(view.shape(axis)),
                     view.stride(axis) * byteWidth(array.type)};
  });
  return array;
}

std::optional<Array> inspectArray(nb::handle object) {
  switch (getProtocol(object)) {
  case Protocol::NumPy:
    return inspectNumPy(object);
  case Protocol::Torch:
    return inspectTorch(object);
  case Protocol::DLPack:
    return inspectDLPack(object);
  case Protocol::Address:
    return nb::cast<Array>(nb::module_::import_("ridge._proxies").attr("locate")(object));
  case Protocol::Own:
    return nb::cast<Array>(object);
  default:
    return std::nullopt;
  }
}

std::optional<TypedScalar> inspectNumPyScalar(nb::handle object) {
  if (getProtocol(object) != Protocol::NumPyScalar)
    return std::nullopt;
  TypedScalar scalar{readElementType(object), 0};
  auto bytes = nb::cast<nb::bytes>(object.attr("tobytes")());
  std::memcpy(&scalar.bits, bytes.data(), byteWidth(scalar.type));
  return scalar;
}

} // namespace ridge::python
