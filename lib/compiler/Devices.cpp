#include "lib/compiler/Devices.h"

#include "lib/core/Error.h"
#include "lib/cpu/Backend.h"
#include "lib/cuda/CudaDevice.h"
#include "lib/emulator/EmulatorDevice.h"
#include "lib/reference/ReferenceDevice.h"

namespace ridge {

std::string getDefaultDeviceName() {
  if (const char *name = std::getenv("RIDGE_DEVICE"); name && *name)
    return name;
  return cuda::countDevices() > 0 ? "cuda" : "cpu";
}

std::vector<std::string> getRunnableDeviceNames() {
  return {"cpu", "cuda", "emu:sm_80", "emu:sm_90", "reference"};
}

bool namesRunnableDevice(llvm::StringRef name) {
  return llvm::is_contained({"cpu", "cuda", "emu", "reference"}, name.split(':').first);
}

std::unique_ptr<Device> openDevice(llvm::StringRef name) {
  auto [kind, detail] = name.split(':');
  if (name == "reference")
    return reference::openDevice();
  if (kind == "cpu")
    return cpu::openDevice(Target::parse(name));
  if (kind == "emu" && detail.starts_with("sm_"))
    return emulator::openDevice(Target::parse(detail));
  if (uint16_t ordinal = 0; name == "cuda" || (kind == "cuda" && llvm::to_integer(detail, ordinal)))
    return cuda::openDevice(ordinal);

  std::vector<std::string> names = getRunnableDeviceNames();
  throw Error(llvm::formatv("unknown device '{0}' (kernels run on: {1}){2}", name,
                            llvm::join(names, ", "), suggestName(name, names))
                  .str());
}

} // namespace ridge
