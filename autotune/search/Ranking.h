// The part of a search that compiles and runs nothing.

#pragma once

#include "autotune/checking/KernelTraits.h"
#include "autotune/device/DeviceDescription.h"
#include "autotune/job/Job.h"
#include "autotune/search/Tuning.h"

namespace ridge {
class Device;
} // namespace ridge

namespace ridge::autotune {
struct Contender;
} // namespace ridge::autotune

namespace ridge::tuner {

struct RankedCandidate {
  /// Invalid, a duplicate, or else pruned until the search says otherwise.
  Outcome outcome;
  /// Null if the front end rejected it.
  std::shared_ptr<const KernelTraits> traits;
  /// The same for candidates whose optimised IR is the same.
  std::string irDigest;
  /// Shared by those with the same IR and launch. Null if there is no other to compare it with.
  std::shared_ptr<const autotune::Contender> contender;
  /// Whether its `num_ctas` has an effect.
  bool isClustered = false;

  bool isViable() const { return outcome.status == Status::Pruned; }
};

/// Assesses every candidate, in parallel, and orders them by estimate with the invalid ones last.
std::vector<RankedCandidate> rank(const Job &job, const autotune::DeviceDescription &device,
                                  bool hasColdCaches);

/// Why nothing shows which candidates do the whole job; see `autotune::Ruling`.
struct Doubt {
  /// Empty if there is no doubt.
  std::string message;
  bool areAllIncomplete = false;
};

/// Rejects the candidates that would not do the whole job, and moves them to the end. `device`
/// holds the lengths that the kernel loads, if the winner is for those alone.
Doubt dropIncomplete(std::vector<RankedCandidate> &ranking, Device *device);

/// Text that is the same for two calls exactly if they launch the same grid on the same values.
/// Pointers count by their place in their buffer, so that it holds from one process to the next.
std::string describeLaunch(const Call &call);

/// The options that make a difference on `target`, as text.
std::string describeOptions(const CompileOptions &options, Target target,
                            const KernelTraits &traits);

/// 128 bits in hexadecimal.
std::string digest(llvm::StringRef text);

} // namespace ridge::tuner
