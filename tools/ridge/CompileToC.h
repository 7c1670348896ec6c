// What `ridge compile` shares with its part for `--emit c`.

#pragma once

#include "tools/ridge/Commands.h"

namespace ridge::cli {

struct CompileRequest {
  KernelRequest kernel;
  std::optional<Signature> signature;
  tuner::Config config;
  Target target;
  std::string emit;
  std::string output;
  bool hostMaps = false;
  bool remarks = false;
  bool resources = false;
  bool json = false;

  // The rest concerns only `--emit c`.
  /// Each holds the sizes of a problem, and perhaps knobs.
  std::vector<tuner::Config> variants;
  std::string device;
  std::optional<tuner::Formula> grid;
  std::string name;
  bool embedsCubins = false;
};

/// Needs `--signature` and `--config` to have been added.
void addLauncherFlags(Command &command, CompileRequest &request);

void compileToC(const CompileRequest &request);

/// The members of `--json` that say how to launch `code`.
void writeLaunchJson(llvm::json::OStream &json, const CompiledKernel &code,
                     const Signature &signature);

} // namespace ridge::cli
