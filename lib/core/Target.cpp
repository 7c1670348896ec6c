#include "lib/core/Target.h"

#include "lib/core/Error.h"
#include "lib/core/GpuArchitecture.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace ridge {

static constexpr int kMaxWarps = 32;
static constexpr int kMaxStages = 32;
static constexpr int kMaxCtas = 16;
/// A thread has one fewer, but ptxas takes this, and so do programs written for Triton.
static constexpr int kMaxRegisters = 256;

const GpuArchitecture &GpuArchitecture::get(int computeCapability) {
  for (const GpuArchitecture &gpu : kGpuArchitectures)
    if (gpu.computeCapability == computeCapability)
      return gpu;
  throw Error("unknown target 'sm_" + std::to_string(computeCapability) + "'");
}

const GpuArchitecture &GpuArchitecture::findNewestFor(int computeCapability) {
  for (const GpuArchitecture &gpu : llvm::reverse(kGpuArchitectures))
    if (gpu.computeCapability == computeCapability ||
        (gpu.computeCapability < computeCapability && !gpu.has(AsyncDots) &&
         (!gpu.has(BlockScales) || gpu.computeCapability / 10 == computeCapability / 10)))
      return gpu;
  return kGpuArchitectures.front();
}

Target Target::parse(llvm::StringRef name) {
  std::vector<Target> targets = {
      {Kind::Cpu}, {Kind::Cpu, 0, 256}, {Kind::Cpu, 0, 512}, {Kind::Reference}};
  for (const GpuArchitecture &gpu : kGpuArchitectures)
    targets.push_back({Kind::Cuda, gpu.computeCapability});

  std::vector<std::string> names;
  for (const Target &target : targets) {
    if (target.str() == name)
      return target;
    names.push_back(target.str());
  }
  throw Error(llvm::formatv("unknown target '{0}' (known: {1:$[, ]}){2}", name,
                            llvm::iterator_range(names), suggestName(name, names)));
}

std::string Target::str() const {
  if (kind == Kind::Cuda)
    return "sm_" + std::to_string(computeCapability);
  if (kind == Kind::Reference)
    return "reference";
  return vectorBits == 0 ? "cpu" : vectorBits == 512 ? "cpu:avx512" : "cpu:avx2";
}

static const std::vector<std::string> &getOptimisationNames() {
  static const std::vector<std::string> names = {
      // All targets.
      "carry-offsets",
      "licm",
      "prefetch",
      "narrow-operands",
      "narrow-strides",
      "views",
      // CPUs.
      "bands",
      "direct-output",
      "dot-pairs",
      "expose-padding",
      "flatten-pairs",
      "fuse",
      "group-scales",
      "pace",
      "histograms",
      "join-programs",
      "lane-patterns",
      "lhs-in-place",
      "merge-reductions",
      "merge-steps",
      "orient",
      "packed-words",
      "peel-groups",
      "private-copies",
      "program-loop",
      "raise-dots",
      "raise-fields",
      "reuse-packed",
      "separable-loads",
      "rhs-in-place",
      "runs",
      "simplify",
      "skip-padding",
      "stream",
      "stream-dots",
      "sum-early",
      "teams",
      "thin-dots",
      "vector-atomics",
      "vector-math",
      "wide-vectors",
      "widen-operands",
      "zones",
      // GPUs.
      "block-scales",
      "float8",
      "hoist-updates",
      "host-maps",
      "issuer",
      "matrix-moves",
      "overlap-dots",
      "overlap-stores",
      "packed-floats",
      "packed-integers",
      "pairs",
      "pipeline",
      "register-cap",
      "separate-edges",
      "shrink-loads",
      "skip-masks",
      "specialise",
      "split-edges",
      "split-programs",
      "tcgen05",
      "tensor-cores",
      "tma",
      "turns",
      "vectorise",
      "wgmma",
  };
  return names;
}

void CompileOptions::validate() const {
  const std::vector<std::string> &known = getOptimisationNames();
  for (const std::string &name : disabled)
    if (!llvm::is_contained(known, name))
      throw Error(llvm::formatv("unknown optimisation '{0}' (known: {1:$[, ]}){2}", name,
                                llvm::iterator_range(known), suggestName(name, known)));
  if (numWarps < 1 || numWarps > kMaxWarps || !llvm::isPowerOf2_32(numWarps))
    throw Error(llvm::formatv("num_warps is {0}; it must be a power of two from 1 to {1}", numWarps,
                              kMaxWarps)
                    .str());
  if (numCtas < 1 || numCtas > kMaxCtas || !llvm::isPowerOf2_32(numCtas))
    throw Error(
        llvm::formatv("num_ctas is {0}; it must be a power of two from 1 to {1}", numCtas, kMaxCtas)
            .str());
  if (numStages < 0 || numStages > kMaxStages)
    throw Error(
        llvm::formatv("num_stages is {0}; it must be from 0 to {1}", numStages, kMaxStages).str());
  if (maxRegisters < 0 || maxRegisters > kMaxRegisters)
    throw Error(
        llvm::formatv("maxnreg is {0}; it must be from 1 to {1}", maxRegisters, kMaxRegisters)
            .str());
}

std::string CompileOptions::describeExtras() const {
  std::string text;
  auto add = [&](bool differs, const llvm::Twine &entry) {
    if (differs)
      text += (" " + entry).str();
  };
  add(!fusesMultiplyAdd, "enable_fp_fusion=False");
  add(!defaultsToTF32, "default_dot_input_precision=ieee");
  add(isCooperative, "launch_cooperative_grid=True");
  if (!target.isCuda())
    return text;
  add(specialisesWarps, "specialise_warps=True");
  add(numCtas > 1, "num_ctas=" + llvm::Twine(numCtas));
  add(maxRegisters, "maxnreg=" + llvm::Twine(maxRegisters));
  add(ptxVersion, "ptx_version=" + llvm::Twine(ptxVersion));
  add(flushesSubnormals, "enable_reflect_ftz=True");
  add(!libdevice.empty(), "libdevice=" + libdevice);
  add(usesPtxas || !ptxasOptions.empty(), "ptxas=" + ptxasOptions);
  return text;
}

} // namespace ridge
