// The parts of the extension module `ridge._core`.

#pragma once

#include <nanobind/nanobind.h>

namespace ridge::python {

namespace nb = nanobind;

void bindErrors(nb::module_ &module);
void bindEmulator(nb::module_ &module);

} // namespace ridge::python
