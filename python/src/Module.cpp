#include "python/src/Bindings.h"

#include "tools/ridge/Version.h"

NB_MODULE(_core, module) {
  using namespace ridge::python;
  // Kernels are usually globals, which Python need not free before it exits.
  nb::set_leak_warnings(false);
  module.attr("__version__") = ridge::cli::kVersion;
  bindErrors(module);
  bindConstants(module);
  bindDevices(module);
  bindKernels(module);
  bindInspection(module);
  bindLauncher(module);
  bindTiledLauncher(module);
  bindTuning(module);
  bindTuningKey(module);
  bindCoverage(module);
  bindRecording(module);
  bindRoofline(module);
  bindSweep(module);
  bindEmulator(module);
}
