// A workload file as it is written: how to call a kernel, and what to search. docs/workloads.md
// describes the format. `Problem` gives it sizes and a kernel.

#pragma once

#include "autotune/workloads/Formula.h"

namespace ridge::tuner {

struct Workload {
  static constexpr int64_t kFormat = 1;

  /// `name = value`.
  struct Definition {
    std::string name;
    SourceLocation location;
    Formula value;
  };

  /// A buffer if it has a shape, and otherwise a value.
  struct Argument {
    std::string name;
    SourceLocation location;
    std::optional<Formula> type, shape, strides, init, value;
  };

  /// A condition, with its text for messages.
  struct Condition {
    Formula test;
    std::string text;
  };

  struct Space {
    /// Each value is the list that the knob takes.
    std::vector<Definition> knobs;
    std::vector<Condition> constraints;
    std::vector<Definition> defaults;
  };

  std::string path;
  /// Empty unless the file gives it.
  std::string kernelName;
  Config problem;
  std::vector<Argument> arguments;
  Formula grid;
  /// What the kernel needs in order to be right. Unlike constraints, these also hold for
  /// configurations from outside the space.
  std::vector<Condition> requirements;
  /// `[space]` joined with `[space.cpu]` and with `[space.gpu]`.
  Space cpuSpace, gpuSpace;
  std::optional<Formula> relativeTolerance, absoluteTolerance;

  /// Throws `Error`, naming the place.
  static Workload parse(llvm::StringRef text, const std::string &path);
};

} // namespace ridge::tuner
