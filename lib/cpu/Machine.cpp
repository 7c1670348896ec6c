#include "lib/cpu/Machine.h"

#include "lib/runtime/HostTopology.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace ridge::cpu {

/// A larger L2 is shared by a cluster of cores, and a smaller one is most likely misreported.
static constexpr int64_t kMinL2Bytes = 256 << 10, kMaxL2Bytes = 2 << 20;
/// A larger last-level cache serves so many cores that one launch cannot count on more of it.
static constexpr int64_t kMaxLastLevelBytes = 32 << 20;

static Machine detectHost() {
  Machine host{llvm::sys::getHostCPUName().str()};
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    host.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  // LLVM applies the list in order, and turning a feature off turns off all that depend on it.
  llvm::sort(host.features);
  host.vectorBits = host.hasAvx512() ? 512 : host.has("avx") ? 256 : 128;
  host.numVectorRegisters = host.hasAvx512() || !host.has("sse2") ? 32 : 16;
  host.nativeVectorBits = host.vectorBits;

  llvm::ArrayRef<HostCache> caches = getHostCaches();
  host.l1Bytes = caches.front().bytes;
  host.l2Bytes = llvm::bit_floor<uint64_t>(
      std::clamp(caches.take_front(2).back().bytes, kMinL2Bytes, kMaxL2Bytes));
  host.uncachedBytes = std::clamp(caches.back().bytes, kMaxL2Bytes, kMaxLastLevelBytes) / 2;
  // Both were measured on a Zen 3, and are assumed of its forerunners.
  host.followsStreamsUnaided = host.needsSeveralStreams =
      llvm::is_contained({"znver1", "znver2", "znver3"}, llvm::StringRef(host.processor));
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
  machine.nativeVectorBits = std::min(kHost.vectorBits, target.vectorBits);
  machine.numVectorRegisters = target.vectorBits == 512 ? 32 : 16;
  for (std::string &feature : machine.features)
    if (feature.front() == '+' && getRegisterBits(feature.substr(1)) > machine.vectorBits)
      feature.front() = '-';
  llvm::sort(machine.features);
  return machine;
}

std::string Machine::describe() const {
  return llvm::formatv("{0},{1},{2},{3},{4}", processor, l1Bytes, l2Bytes, uncachedBytes,
                       llvm::join(features, ","));
}

bool Machine::has(llvm::StringRef feature) const {
  return llvm::binary_search(features, ("+" + feature).str());
}

} // namespace ridge::cpu
