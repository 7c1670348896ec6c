#include "python/src/Bindings.h"

NB_MODULE(_core, module) {
  using namespace ridge::python;
  bindErrors(module);
  bindEmulator(module);
}
