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

DeviceName DeviceName::parse(llvm::StringRef name) {
  auto [kind, detail] = name.split(':');
  if (kind == "cpu")
    return {Kind::Cpu, Target::parse(name)};
  if (kind == "emu" && detail.starts_with("sm_"))
    return {Kind::Emulator, Target::parse(detail)};
  if (uint16_t ordinal = 0;
      name == "cuda" || (kind == "cuda" && llvm::to_integer(detail, ordinal, 10)))
    return {.kind = Kind::Cuda, .ordinal = ordinal};
  return {name == "reference" ? Kind::Reference : Kind::Other};
}

std::unique_ptr<Device> openDevice(llvm::StringRef name) {
  auto [kind, target, ordinal] = DeviceName::parse(name);
  if (kind == DeviceName::Kind::Reference)
    return reference::openDevice();
  if (kind == DeviceName::Kind::Cpu)
    return cpu::openDevice(target);
  if (kind == DeviceName::Kind::Emulator)
    return emulator::openDevice(target);
  if (kind == DeviceName::Kind::Cuda)
    return cuda::openDevice(ordinal);

  std::vector<std::string> names = getRunnableDeviceNames();
  throw Error(llvm::formatv("unknown device '{0}' (kernels run on: {1}){2}", name,
                            llvm::join(names, ", "), suggestName(name, names)));
}

} // namespace ridge
