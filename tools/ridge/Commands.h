// The subcommands of `ridge`, as plain requests. Main.cpp fills them in from the command line.

#pragma once

#include "autotune/search/Problem.h"
#include "autotune/search/Tuner.h"

#include <filesystem>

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
  std::set<std::string> disabled;

  search::Problem loadProblem(bool isGpu) const {
    return search::Problem::load(file, kernelName, workload, sizes, isGpu);
  }

  /// The files that may be read.
  std::vector<std::string> getFiles() const {
    return {file, workload, std::filesystem::path(file).replace_extension(".toml")};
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

struct TuneRequest {
  KernelRequest kernel;
  std::string device;
  std::string configsFile;
  search::TuningOptions options;
  bool explain = false;
  std::string html;
  std::string tritonConfigs;
  bool json = false;
};

struct RunRequest {
  KernelRequest kernel;
  std::string device;
  search::Config config;
  bool json = false;
};

struct RooflineRequest {
  std::vector<std::string> files;
  /// What the files share; its own `file` is not used.
  KernelRequest kernel;
  search::Config config;
  bool measure = false;
  std::string ncu;
  std::optional<double> flops, bytes;
  autotune::Pipe pipe = autotune::Pipe::F32;
  std::string device;
  std::optional<double> peak, bandwidth;
  std::string html, svg;
  bool json = false;
};

struct DevicesRequest {
  bool json = false;
};

struct CalibrateRequest {
  std::string device;
  std::string output;
  bool json = false;
};

/// Each action of `ridge cache` has flags for a part of this.
struct CacheRequest {
  std::optional<std::string> kernel;
  std::string file;
  bool triton = false;
  bool json = false;
};

/// What `--emit` takes.
std::vector<std::string> getEmitNames();

/// Each command returns the exit status, or throws `Error`.
int runTune(const TuneRequest &request);
int runRun(const RunRequest &request);
int runCompile(const CompileRequest &request);
int runRoofline(const RooflineRequest &request);
int runDevices(const DevicesRequest &request);
int runCalibrate(const CalibrateRequest &request);
int runCacheList(const CacheRequest &request);
int runCacheExport(const CacheRequest &request);
int runCacheImport(const CacheRequest &request);
int runCacheClear(const CacheRequest &request);

/// `name`, or the default device's if it is empty.
std::string chooseDevice(const std::string &name);

enum class Use : uint8_t { Run, PredictOnly };
using ConfigChooser = llvm::function_ref<std::vector<search::Config>(const search::Problem &)>;

/// Loads a kernel with its workload, makes its buffers, and tunes it while showing progress.
search::Tuning tuneKernel(const KernelRequest &request, const std::string &deviceName,
                          search::TuningOptions options, Use use, ConfigChooser chooseConfigs);

/// Writes a result to standard output. Throws `Error`.
void print(llvm::StringRef text);
/// Writes the file that a flag names, but never over one of `inputs`. Throws `Error`.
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
