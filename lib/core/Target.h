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

  bool isEnabled(const std::string &optimisation) const { return !disabled.contains(optimisation); }
  /// Throws `Error` if a value is out of range.
  void validate() const;
};

} // namespace ridge
