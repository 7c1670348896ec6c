// Ahead-of-time output: C functions that pick one of a kernel's compiled variants and launch it,
// with neither Python nor Ridge. docs/embedding.md describes what users get.

#pragma once

#include "autotune/workloads/Problem.h"

namespace ridge::aot {

/// One way to compile the kernel, and the C that says when and how to launch it.
struct Variant {
  /// The problem and the configuration that it was made for; both are empty with a signature.
  tuner::Config problem, config;
  Signature signature;
  CompileOptions options;
  /// The value of each of the kernel's parameters. Those of constexprs are empty.
  std::vector<std::string> values;
  /// For the parameters that are arrays of a known length: how many elements lie from the first on.
  std::map<std::string, std::string> spans;
  std::array<std::string, 3> grid;
  /// What a call must meet, beyond what the signature assumes of the values.
  std::vector<std::string> conditions;
  /// Of the variants that fit a call, the one with the least cost runs.
  std::string cost = "1";
  /// Whether it is left out, rather than an error, if it does not compile or fit the target.
  bool isOptional = false;
  /// Its index in `Launcher::codes`.
  size_t code = 0;
};

/// A parameter of the C functions.
struct Parameter {
  std::string variable;
  /// The kernel's parameter that it is passed to, if there is one.
  std::string name;
  ElementType type = ElementType::I64;
  bool isPointer = false;
};

struct Launcher {
  tuner::KernelRef kernel;
  std::vector<Parameter> parameters;
  std::vector<Variant> variants;
  /// C functions that the variants' conditions call.
  std::string functions;
  /// Lines for the header's comment.
  std::vector<std::string> notes;
  /// Variants that compile to the same code share it.
  std::vector<CompiledKernel> codes;

  /// Fills in `codes`, and with `usesPtxas` their cubins. Throws `Error`.
  void compile(Target target, const std::set<std::string> &disabled, bool usesPtxas = false);
};

/// Compiles through the cache. Throws `Error`, also if no device of the target could launch it.
CompiledKernel compileLaunchable(const frontend::JitFunction &kernel, const Signature &signature,
                                 const CompileOptions &options);

/// A launcher for one signature. `grid` uses the names of the kernel's parameters; without it, the
/// caller passes the grid. Throws `Error`.
Launcher planForSignature(tuner::KernelRef kernel, const tuner::Call &call,
                          const std::optional<tuner::Formula> &grid);

} // namespace ridge::aot
