#include "python/src/Kernel.h"

#include "python/src/Array.h"
#include "python/src/Devices.h"
#include "python/src/Inspection.h"
#include "python/src/LaunchOptions.h"
#include "python/src/NativeWork.h"

#include "lib/compiler/Compiler.h"
#include "lib/compiler/KernelModule.h"
#include "lib/cuda/CudaDevice.h"
#include "lib/gpu/nvidia/Assembler.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace ridge::python {

Kernel::Kernel(const Call &call) {
  NativeWork work;
  compiled = compileCached(*call.function.parsed, call.signature, call.options);
  llvm::append_range(compiled.remarks, remarkOnOptions(call));
}

/// Running nothing is right only where the program asks for predictions, and no real array waits
/// for a result.
void Kernel::checkMetaTensors(const Call &call) const {
  std::string name = call.function.parsed->name();
  for (auto [argument, parameter] : llvm::zip_equal(call.arguments, compiled.parameters)) {
    if (isMeta(argument) && !findDescribedCard() && !isRecording())
      nb::raise_type_error("%s(): argument '%s': kernels cannot reach a tensor on the device "
                           "'meta'; to predict with it, name a card in RIDGE_DEVICE",
                           name.c_str(), parameter.name.c_str());
  }
  for (auto [argument, parameter] : llvm::zip_equal(call.arguments, compiled.parameters))
    if (parameter.isWritten && !isMeta(argument) && argument.end > argument.begin)
      nb::raise_type_error("%s() runs nothing on meta tensors, so it cannot write the real array "
                           "'%s'",
                           name.c_str(), parameter.name.c_str());
}

void Kernel::launch(const Call &call) {
  for (unsigned index : call.readOnly)
    if (const KernelParameter &parameter = compiled.parameters[index]; parameter.isWritten)
      throw nb::value_error(llvm::formatv("{0}() writes to '{1}', but that array is read-only",
                                          call.function.parsed->name(), parameter.name)
                                .str()
                                .c_str());
  bool runs = !hasMeta(call.arguments);
  if (!runs)
    checkMetaTensors(call);
  if (isRecording() && call.grid.numPrograms() > 0)
    return recordLaunch(record, call, load(*call.device));
  if (!runs || launchIfWatched(call))
    return;
  if (call.device->checksAccesses())
    return launchInspected(load(*call.device), call);
  launch(*call.device, {call.grid, call.getUncheckedArguments(), call.stream});
}

void Kernel::launch(Device &device, const Launch &launch) {
  Executable &loaded = load(device);
  NativeWork work;
  loaded.launch(launch);
}

Executable &Kernel::load(Device &device) {
  // The GIL makes sure that only one thread loads it.
  if (!executable)
    executable = device.load(compiled);
  return *executable;
}

static std::vector<std::string> listWritten(const Call &call) {
  NativeWork work;
  KernelModule module(*call.function.parsed, call.signature, call.options);
  std::vector<std::string> names;
  for (const KernelParameter &parameter : module.parameters())
    if (parameter.isWritten)
      names.push_back(parameter.name);
  return names;
}

static nb::list listSpecs(const Call &call) {
  nb::list specs;
  for (const ArgumentSpec &spec : call.signature)
    specs.append(spec.isPassedAtLaunch() ? nb::cast(spec.str()) : nb::none());
  return specs;
}

static Call moveToDevice(Call call, const std::string &name) {
  call.device = &getDevice(name);
  call.options.target = call.device->target();
  return call;
}

static std::string emitStage(const Call &call, Stage stage) {
  NativeWork work;
  return emit(*call.function.parsed, call.signature, call.options, stage);
}

/// The cubin, and the registers and spilled bytes of a thread.
static nb::tuple assemblePtx(const std::string &ptx, const Call *call) {
  gpu::Cubin cubin = gpu::assemble(ptx, call ? call->options : CompileOptions());
  return nb::make_tuple(nb::bytes(cubin.binary.data(), cubin.binary.size()), cubin.registers,
                        cubin.spillBytes);
}

void bindKernels(nb::module_ &module) {
  nb::enum_<Stage>(module, "Stage")
      .value("RIDGE", Stage::Ridge)
      .value("OPTIMISED", Stage::Optimised)
      .value("LOWERED", Stage::Lowered)
      .value("LLVM", Stage::LLVM)
      .value("ASSEMBLY", Stage::Assembly);

  module.def("get_compiler_id", getCompilerId);
  module.def("assemble", assemblePtx, nb::arg("ptx"), nb::arg("call").none() = nb::none());

  nb::class_<Call>(module, "Call")
      .def_prop_ro("key", &Call::getKey)
      .def_prop_ro("device", [](const Call &call) { return call.device->name(); })
      .def_prop_ro("target", [](const Call &call) { return call.options.target.str(); })
      .def_prop_ro("signature", [](const Call &call) { return toString(call.signature); })
      .def_prop_ro("num_warps", [](const Call &call) { return call.options.numWarps; })
      .def_prop_ro("num_stages", [](const Call &call) { return call.options.numStages; })
      .def_prop_ro("num_programs", [](const Call &call) { return call.grid.numPrograms(); })
      .def_prop_ro("grid", [](const Call &call) { return call.grid.size; })
      .def_prop_ro("stream", [](const Call &call) { return uintptr_t(call.stream); })
      .def_prop_ro("specs", listSpecs)
      .def_prop_ro("fuses", [](const Call &call) { return call.options.fusesMultiplyAdd; })
      .def("is_cached",
           [](const Call &call) {
             return isCached(*call.function.parsed, call.signature, call.options);
           })
      .def("list_written", listWritten)
      .def("on_device", moveToDevice)
      .def("of_function",
           [](Call call, const Function &function) {
             call.function = function;
             return call;
           })
      .def("emit", emitStage);

  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const Call &>())
      .def("launch", nb::overload_cast<const Call &>(&Kernel::launch))
      .def("load", [](Kernel &kernel, const Call &call) { kernel.load(*call.device); })
      .def("query_usage",
           [](Kernel &kernel, const Call &call) {
             if (call.device->usesHostMemory())
               throw nb::value_error("only a GPU's driver knows a kernel's registers");
             cuda::ThreadUsage usage = cuda::queryUsage(kernel.load(*call.device));
             return nb::make_tuple(usage.registers, usage.localBytes);
           })
      .def_prop_ro("entry", [](const Kernel &kernel) { return kernel.compiled.entry; })
      .def_prop_ro("num_warps", [](const Kernel &kernel) { return kernel.compiled.numWarps; })
      .def_prop_ro("scratch_bytes",
                   [](const Kernel &kernel) { return kernel.compiled.scratchBytes; })
      .def_prop_ro("remarks", [](const Kernel &kernel) { return kernel.compiled.remarks; })
      .def_prop_ro("code", [](const Kernel &kernel) {
        return nb::bytes(kernel.compiled.code.data(), kernel.compiled.code.size());
      });
}

} // namespace ridge::python
