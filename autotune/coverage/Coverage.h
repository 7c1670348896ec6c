// Decides, from the IR and the arguments, which configurations of a call do the whole job.

#pragma once

#include "autotune/coverage/Footprints.h"
#include "autotune/coverage/Lengths.h"

namespace ridge::autotune {

/// What the IR of one specialisation says about all its launches.
struct Coverage {
  /// Keeps nothing of `kernel`, which must not be optimised yet: that folds away the masks and the
  /// loops that sizes which are compiled in decide.
  explicit Coverage(const KernelModule &kernel);

  AccessModel model;
  Tiling tiling;
};

/// One configuration of a call.
struct Contender {
  /// The arguments of `launch` must outlive it.
  Contender(std::string name, std::shared_ptr<Coverage> coverage, const Launch &launch);

  std::string name;
  std::shared_ptr<Coverage> coverage;
  Launch launch;
  Footprints footprints;
};

struct Ruling {
  struct Defect {
    /// Empty if there is none.
    std::string reason;
    /// Whether it would leave an array, rather than skip or repeat some of the work.
    bool isFault = false;
  };

  /// One for each contender.
  std::vector<Defect> defects;
  /// If none can be shown to be right: a message for the user.
  std::string doubt;
  /// Whether that is because each breaks its condition.
  bool areAllIncomplete = false;
  /// The first contender's requirements that the lengths in memory meet, and others might not.
  std::vector<const Requirement *> metByLengths;
};

/// A configuration is complete if it meets its requirements, or touches exactly what one that does
/// touches. Those that are left must agree on what they read. Configurations that all do the same
/// are never at fault, whatever their masks say.
///
/// Lengths that the kernel loads are read from `device`. Without one, or where they cannot be read,
/// only the tiles that suit the most lengths are complete. If the contenders `areProposed`,
/// others can be, so a length that suits none of them is held against all.
Ruling judge(llvm::ArrayRef<Contender> contenders, Device *device, bool areProposed = false);

} // namespace ridge::autotune
