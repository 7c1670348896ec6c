#include "python/src/Inspection.h"

#include "python/src/NativeWork.h"

#include "lib/compiler/Devices.h"
#include "lib/compiler/KernelModule.h"
#include "lib/runtime/Inspection.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

/// The `ridge.watch` blocks that are open. The GIL guards it, and it is never destroyed.
static nb::list &getWatches() {
  static auto &watches = *new nb::list;
  return watches;
}

static void warn(const Message &warning) {
  // With it, Python shows each warning once.
  static auto &registry = *new nb::dict;
  nb::object category = nb::module_::import_("ridge.errors").attr("KernelWarning");
  if (PyErr_WarnExplicit(category.ptr(), warning.text.c_str(), warning.place.file.c_str(),
                         warning.place.line, nullptr, registry.ptr()) != 0)
    nb::raise_python_error();
}

static void launch(Executable &executable, const Call &call,
                   std::vector<Inspection::Watch> watches) {
  std::vector<Message> warnings;
  Inspection inspection{.views = call.views,
                        .warn = [&](const Message &warning) { warnings.push_back(warning); },
                        .watches = std::move(watches)};
  {
    NativeWork work;
    executable.launch({call.grid, call.arguments, call.stream, &inspection});
  }
  llvm::for_each(warnings, warn);
}

void launchInspected(Executable &executable, const Call &call) { launch(executable, call, {}); }

static void show(nb::handle watch, llvm::ArrayRef<WatchedValue> values) {
  nb::gil_scoped_acquire gil;
  nb::list list;
  for (const auto &[name, type, shape, bytes] : values)
    list.append(nb::make_tuple(name, type, shape, nb::bytes(bytes.data(), bytes.size())));
  watch.attr("_receive")(list);
}

bool launchIfWatched(const Call &call) {
  if (getWatches().empty())
    return false;
  // The copy keeps them alive if another thread closes one.
  nb::tuple open(getWatches());
  std::vector<frontend::Watchpoint> watchpoints;
  std::vector<Inspection::Watch> watches;
  for (nb::handle watch : open) {
    auto lines = nb::cast<std::array<unsigned, 2>>(watch.attr("_lines"));
    watchpoints.push_back({nb::cast<std::string>(watch.attr("file")), lines[0], lines[1]});
    watches.push_back({nb::cast<ProgramId>(watch.attr("program")), std::bind_front(show, watch)});
  }
  CompileOptions options = call.options;
  options.target = {Target::Kind::Reference};
  KernelModule module(*call.function.parsed, call.signature, options, watchpoints);
  if (llvm::hasSingleElement(*module.module().getBody()))
    return false;
  if (!call.device->usesHostMemory())
    throw Error(
        "ridge.watch runs '" + call.function.parsed->name() +
        "' in the reference interpreter, which cannot reach a GPU's memory; pass host arrays");
  std::unique_ptr<Device> reference = openDevice("reference");
  launch(*reference->load(module.compile(options)), call, std::move(watches));
  return true;
}

static std::vector<double> decodeFloats(const std::string &typeName, const nb::bytes &data) {
  ElementType type = parseTypeName(typeName);
  std::vector<double> values;
  for (size_t at = 0; at + byteWidth(type) <= data.size(); at += byteWidth(type)) {
    uint64_t bits = 0;
    std::memcpy(&bits, data.c_str() + at, byteWidth(type));
    values.push_back(decode(bits, type));
  }
  return values;
}

void bindInspection(nb::module_ &module) {
  module.attr("watches") = getWatches();
  module.def("decode_floats", decodeFloats);
}

} // namespace ridge::python
