#include "python/src/Bindings.h"

namespace ridge::python {

void bindEmulator(nb::module_ &module) {}

} // namespace ridge::python
