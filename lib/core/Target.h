#pragma once

#include "llvm/ADT/StringRef.h"

#include <set>
#include <string>

namespace ridge {

/// What a kernel is compiled for.
struct Target {
  enum class Kind : uint8_t { Cpu, Cuda, Reference };

  Kind kind = Kind::Cpu;
  /// For CUDA: 80 for sm_80.
  int computeCapability = 0;
  /// For the CPU: the vector width to plan for, or 0 for the host's widest.
  int vectorBits = 0;

  /// Reads `cpu`, `cpu:avx2`, `cpu:avx512`, `sm_80` and later, or `reference`. Throws `Error`.
  static Target parse(llvm::StringRef name);
  std::string str() const;

  bool isCuda() const { return kind == Kind::Cuda; }
  bool operator==(const Target &) const = default;
};

struct CompileOptions {
  Target target;
  int numWarps = 4;
  int numStages = 3;
  /// Optimisations to leave out, by name. Results must not depend on them.
  std::set<std::string> disabled;

  /// Whether `a * b + c` may be rounded once. Triton's `enable_fp_fusion`.
  bool fusesMultiplyAdd = true;
  /// Whether an fp32 dot that names no precision may use tf32.
  bool defaultsToTF32 = true;
  /// Whether all programs must run at once, so that a grid too large for that is an error.
  bool isCooperative = false;

  // The rest concern only CUDA targets.

  /// Whether to treat every loop that has a dot as if it said `warp_specialize=True`.
  bool specialisesWarps = false;
  /// How many programs may form a cluster and share their loads. Several imply `specialisesWarps`.
  int numCtas = 1;
  /// The most registers that a thread may have, or 0 to let the compiler choose.
  int maxRegisters = 0;
  /// The `.version` of the PTX, times ten, or 0 for the lowest that the kernel needs.
  int ptxVersion = 0;
  /// Whether libdevice's functions flush subnormal numbers to zero.
  bool flushesSubnormals = false;
  /// Whether ptxas makes the machine code, and not the driver. Options for ptxas imply it.
  bool usesPtxas = false;
  std::string ptxasOptions;
  /// A file to use in place of the toolkit's libdevice.
  std::string libdevice;

  bool isEnabled(const std::string &optimisation) const { return !disabled.contains(optimisation); }
  /// Throws `Error` if a value is out of range.
  void validate() const;
  /// For keys: the options after `disabled` that concern the target and differ from their defaults.
  std::string describeExtras() const;
};

} // namespace ridge
