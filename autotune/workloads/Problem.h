#pragma once

#include "autotune/job/Job.h"
#include "autotune/workloads/Buffers.h"
#include "autotune/workloads/ProblemFiles.h"

namespace ridge::tuner {

/// Appends a value that is not a constexpr, specialised as a launch from Python would be. Returns
/// false if it cannot be passed as `type`.
bool appendScalar(const Constant &value, std::optional<ElementType> type, Call &call);

/// A workload with its kernel and its sizes, for a CPU or for a GPU. It turns configurations into
/// calls. Every function throws `Error`, naming the place in the workload where there is one.
class Problem {
public:
  /// `overrides` replace the defaults in the workload's `[problem]`.
  Problem(KernelRef kernel, Workload workload, const Config &overrides, bool isGpu);

  static Problem load(const ProblemFiles &files, const Config &overrides, bool isGpu);
  /// The same, after `ProblemFiles::read`.
  static Problem load(const std::string &kernelPath, llvm::StringRef kernelName,
                      const std::string &workloadPath, const Config &overrides, bool isGpu);

  const KernelRef &kernel() const { return function; }
  const Workload &source() const { return workload; }
  const Config &sizes() const { return workload.problem; }
  const Workload::Space &space() const { return isGpu ? workload.gpuSpace : workload.cpuSpace; }
  /// The names that the workload's formulas may use in a configuration.
  Config getScope(const Config &config) const;

  /// Every combination of the knobs' values that meets the constraints.
  std::vector<Config> enumerateSpace() const;
  /// Says which of the configuration's names is no knob, or returns "".
  std::string findUnknownKnob(const Config &config) const;
  /// `partial`, with the workload's default for each knob of the kernel's that it lacks.
  Config complete(const Config &partial) const;
  /// The configuration to use when the user names none, or only some knobs.
  Config getDefaultConfig(const Config &partial = {}) const;

  /// Makes the buffers on `device` and fills them. Until then their addresses are made up, which
  /// is enough to compile and to predict.
  void allocate(Device &device);

  /// A configuration that breaks a requirement gives a candidate with a defect.
  Candidate bind(const Config &config) const;
  Job makeJob(llvm::ArrayRef<Config> configs) const;

private:
  std::vector<std::string> getKnobNames() const;
  /// `getScope` without the buffers that use knobs, which a defective configuration must not make.
  Config getKnobScope(const Config &config) const;

  void applyOverrides(const Config &overrides);
  void checkNames() const;
  void checkProblemRequirements() const;
  void declareBuffer(const Workload::Argument &argument);
  std::string findDefect(const Config &scope) const;
  void bindParameter(const frontend::Parameter &parameter, const Config &scope, Call &call) const;

  KernelRef function;
  Workload workload;
  bool isGpu;
  /// What every formula may use: the sizes, `gpu` and the buffers that use no knob.
  Config names;
  /// The buffers whose descriptions use knobs. `bind` makes them as they are needed.
  std::vector<Workload::Argument> tunedBuffers;
  mutable Buffers buffers;
};

} // namespace ridge::tuner
