#include "lib/reference/ReferenceDevice.h"

#include "lib/core/Error.h"

namespace ridge::reference {

std::unique_ptr<Device> openDevice() { throw Error("there is no reference device yet"); }

} // namespace ridge::reference
