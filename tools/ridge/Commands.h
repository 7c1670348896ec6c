// The subcommands of `ridge`, as plain requests. Main.cpp fills them in from the command line.

#pragma once

#include "autotune/search/Problem.h"

namespace ridge::cli {

/// Flags that do not go together. It gives exit status 2.
class UsageError : public Error {
public:
  using Error::Error;
};

/// The kernel and the problem that a command is about.
struct KernelRequest {
  std::string file;
  std::string kernelName;
  std::string workload;
  search::Config sizes;
  std::vector<std::string> disabled;

  search::Problem loadProblem(bool isGpu) const {
    return search::Problem::load(file, kernelName, workload, sizes, isGpu);
  }
};

struct CompileRequest {
  KernelRequest kernel;
  std::optional<Signature> signature;
  search::Config config;
  Target target;
  std::string emit;
  std::string output;
  bool remarks = false;
  bool json = false;
};

/// What `--emit` takes.
std::vector<std::string> getEmitNames();

/// Each command returns the exit status, or throws `Error`.
int runCompile(const CompileRequest &request);

/// Writes a result to standard output. Throws `Error`.
void print(llvm::StringRef text);
/// Writes the file that a flag names, but never over one of the request's own. Throws `Error`.
void save(const std::string &path, llvm::StringRef contents, const KernelRequest &inputs);

} // namespace ridge::cli
