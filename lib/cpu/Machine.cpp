#include "lib/cpu/Machine.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace ridge::cpu {

static Machine detectHost() {
  Machine host{llvm::sys::getHostCPUName().str()};
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    host.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  // LLVM applies the list in order, and turning a feature off turns off all that depend on it.
  llvm::sort(host.features);
  host.vectorBits = host.hasAvx512() ? 512 : host.has("avx") ? 256 : 128;
  host.numVectorRegisters = host.hasAvx512() || !host.has("sse2") ? 32 : 16;
  return host;
}

/// The width of the registers that a feature of x86 comes with. VNNI came with AVX-512.
static int getRegisterBits(llvm::StringRef feature) {
  if (feature.starts_with("avx512") || feature.starts_with("avx10") ||
      feature.starts_with("avxvnni"))
    return 512;
  return feature.starts_with("avx") || feature == "f16c" ? 256 : 128;
}

Machine Machine::forTarget(Target target) {
  static const Machine kHost = detectHost();
  Machine machine = kHost;
  if (target.vectorBits == 0)
    return machine;
  machine.vectorBits = target.vectorBits;
  machine.numVectorRegisters = target.vectorBits == 512 ? 32 : 16;
  for (std::string &feature : machine.features)
    if (feature.front() == '+' && getRegisterBits(feature.substr(1)) > machine.vectorBits)
      feature.front() = '-';
  llvm::sort(machine.features);
  return machine;
}

bool Machine::has(llvm::StringRef feature) const {
  return llvm::binary_search(features, ("+" + feature).str());
}

} // namespace ridge::cpu
