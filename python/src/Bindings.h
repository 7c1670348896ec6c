// The parts of the extension module `ridge._core`, which ridge/_core.pyi describes.

#pragma once

#include <nanobind/nanobind.h>

namespace ridge::python {

namespace nb = nanobind;

void bindErrors(nb::module_ &module);
void bindConstants(nb::module_ &module);
void bindDevices(nb::module_ &module);
void bindKernels(nb::module_ &module);
void bindInspection(nb::module_ &module);
void bindLauncher(nb::module_ &module);
void bindTiledLauncher(nb::module_ &module);
void bindTuning(nb::module_ &module);
void bindTuningKey(nb::module_ &module);
void bindCoverage(nb::module_ &module);
void bindRecording(nb::module_ &module);
void bindRoofline(nb::module_ &module);
void bindSweep(nb::module_ &module);
void bindEmulator(nb::module_ &module);

} // namespace ridge::python
