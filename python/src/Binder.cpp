#include "python/src/Binder.h"

#include "python/src/Devices.h"
#include "python/src/LaunchOptions.h"
#include "python/src/Objects.h"

#include "lib/core/LongArrays.h"
#include "lib/frontend/Platform.h"

#include "llvm/Support/FormatVariadic.h"

#include <nanobind/stl/string.h>

namespace ridge::python {

template <typename... Arguments>
void Binder::fail(PyObject *type, const char *format, Arguments &&...arguments) const {
  std::string message = function.parsed->name() +
                        "(): " + llvm::formatv(format, std::forward<Arguments>(arguments)...).str();
  PyErr_SetString(type, message.c_str());
  nb::raise_python_error();
}

Binder::Binder(Function kernel, const nb::dict &defaults, const nb::set &anyValue,
               const nb::set &anyAlignment)
    : function(std::move(kernel)), defaultOptions(getDefaultOptions()),
      forbidsFusion(isFusionForbidden()),
      mayAskNumWarps(frontend::mayAskNumWarps(*function.parsed)) {
  for (const frontend::Parameter &parameter : function.parsed->parameters()) {
    nb::object key = takeResult(PyUnicode_InternFromString(parameter.name.c_str()));
    positions[key] = formals.size();
    bool specialises = !anyValue.contains(key);
    formals.push_back({parameter, key, nb::borrow(PyDict_GetItem(defaults.ptr(), key.ptr())),
                       specialises, specialises && !anyAlignment.contains(key)});
  }
}

/// Anything with `__index__`: an int, a NumPy integer, a constexpr, a tensor of one element.
static std::optional<int64_t> readIndex(nb::handle object) {
  int64_t value = PyLong_AsLongLong(object.ptr());
  if (value != -1 || !PyErr_Occurred())
    return value;
  PyErr_Clear();
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Matching arguments to parameters
//===----------------------------------------------------------------------===//

bool Binder::readOption(llvm::StringRef name, nb::handle value, Call &call) const {
  try {
    return python::readOption(name, value, call);
  } catch (const nb::builtin_exception &error) {
    fail(PyExc_TypeError, "{0}", error.what());
  }
}

Binder::Values Binder::match(const nb::tuple &args, const nb::dict &kwargs, Call &call) const {
  if (args.size() > formals.size())
    fail(PyExc_TypeError, "takes {0} arguments, but {1} were given", formals.size(), args.size());
  Values values(formals.size());
  for (size_t i = 0; i < args.size(); ++i)
    values[i] = PyTuple_GET_ITEM(args.ptr(), i);

  for (auto [key, value] : kwargs) {
    llvm::StringRef name = nb::borrow<nb::str>(key).c_str();
    // A kernel may also take `num_warps`, `num_stages` or `maxnreg` as a parameter, and so learn
    // it.
    PyObject *position = PyDict_GetItem(positions.ptr(), key.ptr());
    bool isOption = (!position || name.starts_with("num_") || name == "maxnreg") &&
                    readOption(name, value, call);
    if (position && std::exchange(values[PyLong_AsSize_t(position)], value))
      fail(PyExc_TypeError, "got two values for '{0}'", name);
    if (!position && !isOption) {
      std::vector<std::string> known = getOptionNames();
      for (const Formal &formal : formals)
        known.push_back(formal.name);
      fail(PyExc_TypeError, "has no parameter '{0}'{1}", name, suggestName(name, known));
    }
  }

  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (!value && !(value = formal.defaultObject))
      fail(PyExc_TypeError, "no value was given for '{0}'", formal.name);
  return values;
}

Grid Binder::evaluateGrid(nb::handle grid, const Values &values, const nb::dict &kwargs,
                          nb::object *given) const {
  nb::object sizes = nb::borrow(grid);
  if (PyCallable_Check(grid.ptr())) {
    nb::object named = takeResult(PyDict_Copy(kwargs.ptr()));
    for (auto [formal, value] : llvm::zip_equal(formals, values))
      named[formal.key] = value;
    sizes = grid(named);
    if (given)
      *given = std::move(named);
  }

  bool isSequence = PyTuple_Check(sizes.ptr()) || PyList_Check(sizes.ptr());
  nb::tuple axes = isSequence ? nb::tuple(sizes) : nb::make_tuple(sizes);
  Grid result;
  bool isValid = !axes.empty() && axes.size() <= result.size.size();
  for (size_t axis = 0; isValid && axis < axes.size(); ++axis) {
    int64_t size = readIndex(axes[axis]).value_or(-1);
    isValid = size >= 0 && llvm::isInt<32>(size);
    result.size[axis] = static_cast<int32_t>(size);
  }
  if (!isValid)
    fail(PyExc_ValueError, "the grid must be one to three integers from 0 to 2**31 - 1, not {0}",
         nb::repr(sizes).c_str());
  if (int64_t total = 0;
      llvm::MulOverflow<int64_t>(int64_t{result.size[0]} * result.size[1], result.size[2], total))
    fail(PyExc_ValueError, "the grid {0} has too many programs", nb::repr(sizes).c_str());
  return result;
}

//===----------------------------------------------------------------------===//
// Specialising on values
//===----------------------------------------------------------------------===//

/// Adds the arguments of one call to it, in order.
class Binder::Reader {
public:
  Reader(const Binder &binder, Call &call) : binder(binder), call(call) {}

  /// False for a value that has parts.
  bool read(const Formal &formal, nb::handle value);

  /// The GPU that holds the arrays.
  std::optional<int> cudaOrdinal;

private:
  bool readOther(const Formal &formal, nb::handle value);
  void addArray(const Formal &formal, const Array &array);
  void addInteger(const Formal &formal, nb::handle value);
  void addFloat(const Formal &formal, double value);
  void addScalar(ArgumentSpec spec, uint64_t bits);

  const Binder &binder;
  Call &call;
  const Formal *firstArray = nullptr;
};

bool Binder::Reader::read(const Formal &formal, nb::handle value) {
  if (formal.isConstexpr && PyList_Check(value.ptr()))
    return read(formal, nb::tuple(value));
  if (formal.isConstexpr || value.is_none())
    call.signature.push_back(ArgumentSpec::ofConstant(toConstant(value)));
  else if (PyLong_Check(value.ptr()))
    addInteger(formal, value);
  else if (PyFloat_CheckExact(value.ptr()))
    addFloat(formal, PyFloat_AS_DOUBLE(value.ptr()));
  else
    return readOther(formal, value);
  return true;
}

bool Binder::Reader::readOther(const Formal &formal, nb::handle value) {
  try {
    if (std::optional<Array> array = inspectArray(value)) {
      addArray(formal, *array);
      return true;
    }
  } catch (const nb::builtin_exception &error) {
    binder.fail(PyExc_TypeError, "argument '{0}': {1}", formal.name, error.what());
  }
  if (inspectNumPyScalar(value))
    return read(formal, value.attr("item")());
  if (PyTuple_Check(value.ptr()) || nb::hasattr(value, "block_shape"))
    return false;

  Constant constant = toConstant(value);
  const auto *object = constant.getIf<Constant::Object>();
  if (object && dynamic_cast<const frontend::UnusableObject *>(object->get()))
    binder.fail(PyExc_TypeError,
                "argument '{0}' is {1}; a kernel takes arrays, tensors, numbers, tuples of them, "
                "None and constexprs",
                formal.name, (*object)->describe());
  call.signature.push_back(ArgumentSpec::ofConstant(std::move(constant)));
  return true;
}

static std::string describePlace(std::optional<int> cudaOrdinal) {
  return cudaOrdinal ? "on cuda:" + std::to_string(*cudaOrdinal) : "in host memory";
}

void Binder::Reader::addArray(const Formal &formal, const Array &array) {
  uint64_t address = array.argument.bits;
  if (address % byteWidth(array.type))
    binder.fail(PyExc_ValueError, "argument '{0}' is not aligned to the size of its elements",
                formal.name);
  // A null pointer, as of an empty tensor, is at home anywhere, and so is a meta tensor.
  if ((address || array.cudaOrdinal) && !isMeta(array.argument)) {
    if (firstArray && array.cudaOrdinal != cudaOrdinal)
      binder.fail(PyExc_ValueError, "'{0}' is {1}, but '{2}' is {3}", firstArray->name,
                  describePlace(cudaOrdinal), formal.name, describePlace(array.cudaOrdinal));
    firstArray = firstArray ? firstArray : &formal;
    cudaOrdinal = array.cudaOrdinal;
  }
  uint64_t span = array.argument.end - array.argument.begin;
  allowArrayOf(std::max(span, array.allocation.size()) / byteWidth(array.type), call.options);
  if (array.isReadOnly)
    call.readOnly.push_back(call.arguments.size());
  call.signature.push_back(
      ArgumentSpec::ofPointer(array.type, address, formal.specialisesAlignment));
  if (!array.axes.empty())
    call.views.emplace_back(call.arguments.size(), array.axes);
  if (span > 0 && span < array.allocation.size())
    call.parts.emplace_back(call.arguments.size(), array.allocation);
  call.arguments.push_back(array.argument);
}

void Binder::Reader::addInteger(const Formal &formal, nb::handle value) {
  int overflow = 0;
  int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  auto bits = static_cast<uint64_t>(integer);
  if (overflow && !nb::try_cast(value, bits))
    binder.fail(PyExc_OverflowError, "argument '{0}' does not fit 64 bits", formal.name);

  ArgumentSpec spec = ArgumentSpec::ofInteger(integer, formal.specialisesValue);
  if (std::optional<ElementType> type = formal.annotatedType) {
    if (isFloat(*type))
      return addFloat(formal, PyLong_AsDouble(value.ptr()));
    bool fits = isSignedInteger(*type)
                    ? !overflow && llvm::isIntN(bitWidth(*type), integer)
                    : (overflow || integer >= 0) && llvm::isUIntN(bitWidth(*type), bits);
    if (!fits)
      binder.fail(PyExc_OverflowError, "argument '{0}' is {1}, which does not fit tl.{2}",
                  formal.name, nb::str(value).c_str(), languageName(*type));
    spec = ArgumentSpec::ofScalar(*type);
  } else if (PyBool_Check(value.ptr())) {
    spec = ArgumentSpec::ofScalar(ElementType::I1);
  } else if (overflow) {
    spec = ArgumentSpec::ofScalar(ElementType::U64);
  }
  spec.isMultipleOf16 = formal.specialisesAlignment && spec.type != ElementType::I1 &&
                        bits % ArgumentSpec::kSpecialisedMultiple == 0;
  addScalar(std::move(spec), bits);
}

void Binder::Reader::addFloat(const Formal &formal, double value) {
  ElementType type = formal.annotatedType.value_or(ElementType::F32);
  if (!isFloat(type))
    binder.fail(PyExc_TypeError, "argument '{0}' is a float, but the parameter is a tl.{1}",
                formal.name, languageName(type));
  addScalar(ArgumentSpec::ofScalar(type), encode(value, type));
}

void Binder::Reader::addScalar(ArgumentSpec spec, uint64_t bits) {
  if (spec.isPassedAtLaunch())
    call.arguments.push_back({bits & llvm::maskTrailingOnes<uint64_t>(bitWidth(spec.type))});
  call.signature.push_back(std::move(spec));
}

std::optional<Call> Binder::bind(nb::handle grid, const nb::tuple &args, const nb::dict &kwargs,
                                 nb::object *named, std::optional<uintptr_t> stream) const {
  Call call{.function = function, .device = &getHostDevice()};
  call.options.fusesMultiplyAdd = defaultOptions.fusesMultiplyAdd;
  call.options.defaultsToTF32 = defaultOptions.defaultsToTF32;
  call.mayAskNumWarps = mayAskNumWarps;
  Values values = match(args, kwargs, call);
  call.options.fusesMultiplyAdd &= !forbidsFusion;
  Reader reader(*this, call);
  call.signature.reserve(formals.size());
  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (!reader.read(formal, value))
      return std::nullopt;

  if (reader.cudaOrdinal) {
    call.device = &getCudaDevice(*reader.cudaOrdinal);
    call.stream =
        stream ? reinterpret_cast<void *>(*stream) : getCurrentStream(*reader.cudaOrdinal);
  }
  completeOptions(call);
  call.grid = evaluateGrid(grid, values, kwargs, named);
  return call;
}

} // namespace ridge::python
