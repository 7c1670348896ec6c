#include "autotune/device/Cards.h"

#include "autotune/device/DeviceFile.h"

namespace ridge::autotune {

static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kCardFiles[] = {
#include "autotune/device/Cards.inc"
};

std::vector<std::string> getCardNames() {
  std::vector<std::string> names;
  for (const auto &[file, text] : kCardFiles)
    names.push_back(file.rsplit('.').first.str());
  return names;
}

std::optional<DeviceDescription> findCard(llvm::StringRef name) {
  for (const auto &[file, text] : kCardFiles)
    if (file.rsplit('.').first == name)
      return parseDeviceFile(text, file);
  return std::nullopt;
}

DeviceDescription getTypicalCard(int computeCapability) {
  switch (computeCapability) {
  case 80:
    return *findCard("a100-sxm-80gb");
  case 86:
  case 87:
    return *findCard("a10");
  case 90:
    return *findCard("h100-sxm");
  case 100:
  case 103:
    return *findCard("b200-sxm");
  default:
    return *findCard("l40s");
  }
}

} // namespace ridge::autotune
