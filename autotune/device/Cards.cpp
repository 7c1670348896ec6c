#include "autotune/device/Cards.h"

#include "autotune/device/DeviceFile.h"

namespace ridge::autotune {

namespace {

struct CardFile {
  llvm::StringRef fileName, text;

  llvm::StringRef getCardName() const { return fileName.rsplit('.').first; }
};

} // namespace

static constexpr CardFile kCardFiles[] = {
#include "autotune/device/Cards.inc"
};

std::vector<std::string> getCardNames() {
  std::vector<std::string> names;
  for (const CardFile &file : kCardFiles)
    names.push_back(file.getCardName().str());
  return names;
}

std::optional<DeviceDescription> findCard(llvm::StringRef name) {
  for (const CardFile &file : kCardFiles)
    if (file.getCardName() == name)
      return parseDeviceFile(file.text, file.fileName.str());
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
    return *findCard("b200-sxm");
  default:
    return *findCard("l40s");
  }
}

} // namespace ridge::autotune
