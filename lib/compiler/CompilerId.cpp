// Alone in its file, which every change to the compiler rebuilds.

#include "lib/compiler/Compiler.h"

#include <RidgeCompilerId.inc>

namespace ridge {

std::string getCompilerId() { return RIDGE_COMPILER_ID; }

} // namespace ridge
