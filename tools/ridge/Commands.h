// The commands of `ridge`, and what they share. Each stands in a file with its flags and help;
// docs/command-line.md is the reference.

#pragma once

#include "autotune/search/ProblemTuning.h"
#include "tools/ridge/Flags.h"

#include <filesystem>

namespace ridge::cli {

/// The kernel and the problem that a command is about.
struct KernelRequest {
  std::string file;
  std::string kernelName;
  std::string workload;
  tuner::Config sizes;
  std::set<std::string> disabled;

  tuner::Problem loadProblem(bool isGpu) const {
    return tuner::Problem::load(file, kernelName, workload, sizes, isGpu);
  }

  /// The files that may be read.
  std::vector<std::string> getFiles() const {
    return {file, workload, std::filesystem::path(file).replace_extension(".toml")};
  }
};

void addTuningCommands(Command &program);
void addCompileCommand(Command &program);
void addRooflineCommand(Command &program);
void addDeviceCommands(Command &program);
void addCacheCommand(Command &program);
void addExamplesCommand(Command &program);

/// A flag that takes NAME=VALUE,... any number of times.
Flag addAssignments(Command &command, const std::string &name, const std::string &help,
                    tuner::Config &config);
/// The flags for all of `request` but its file.
void addProblemFlags(Command &command, KernelRequest &request);
/// Those, and the file as an argument.
void addKernelFlags(Command &command, KernelRequest &request);
void addDeviceFlag(Command &command, std::string &device);
void addHtmlFlag(Command &command, std::string &path);
void addJsonFlag(Command &command, bool &json);

/// `name`, or the default device's if it is empty.
std::string chooseDevice(const std::string &name);

/// Loads a kernel with its workload, makes its buffers, and tunes it while showing progress. By
/// default the candidates are the workload's space.
tuner::Tuning tuneKernel(const KernelRequest &request, const std::string &deviceName,
                         tuner::TuningOptions options = {},
                         tuner::ConfigChooser chooseConfigs = {});
void showWarnings(const tuner::Tuning &tuning);

/// Writes a result to standard output. Throws `Error`.
void print(llvm::StringRef text);
/// Writes the file that a flag names, where "-" is standard output, but never over one of `inputs`.
/// Throws `Error`.
void save(const std::string &path, llvm::StringRef contents, llvm::ArrayRef<std::string> inputs);

/// Shows on standard error what is going on. On a terminal each message replaces the one before,
/// and the last goes when this does.
class Progress {
public:
  ~Progress();
  void show(const std::string &message);

private:
  bool isOnScreen = false;
};

} // namespace ridge::cli
