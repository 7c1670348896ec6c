// What the cost model says of one configuration.

#pragma once

#include "autotune/roofline/Roofline.h"
#include "lib/core/Occupancy.h"

#include <optional>
#include <string>
#include <vector>

namespace ridge::autotune {

/// A lower bound on the time of any run. Only this may be used to prove that a configuration loses.
struct Bound {
  double seconds = 0;
  /// The pipe or memory level that sets it: "tensor_fp16", "dram".
  std::string limit;
};

/// The expected time. It is only an estimate, so it ranks configurations but never rules one out.
struct Estimate {
  /// How long the launch would take if only one resource mattered.
  struct Term {
    std::string resource;
    double seconds = 0;
  };

  double seconds = 0;
  /// The resource of the largest term: a pipe, a memory level, "latency", "launch", ...
  std::string limit;
  double limitSeconds = 0;
  std::vector<Term> terms;

  /// Takes `limit` from the terms.
  static Estimate of(double seconds, std::vector<Term> terms);
};

/// Something that a configuration needs more of than the device has.
struct Shortfall {
  /// With its unit: "bytes of shared memory".
  std::string resource;
  int64_t required = 0;
  int64_t limit = 0;

  /// "needs 196608 bytes of shared memory, but the limit is 166912"
  std::string str() const;
};

/// The bytes expected to be served by one memory level.
struct Traffic {
  std::string level;
  double bytes = 0;
};

struct Assessment {
  /// Set if the configuration cannot launch. Then only `flops` and `traffic` mean anything.
  std::optional<Shortfall> shortfall;
  Bound bound;
  Estimate estimate;

  double flops = 0;
  /// What loads and stores ask for; on a GPU, once for each thread that does.
  double requestedBytes = 0;
  /// One entry for each of the device's levels, in its order. DRAM's is for cold caches.
  std::vector<Traffic> traffic;
  /// Where `flops` and the DRAM traffic put the configuration under the device's roof.
  RooflinePoint roofline;

  /// For a GPU: what one program needs, and how many share an SM.
  int64_t sharedBytes = 0;
  int registers = 0;
  Occupancy occupancy;
  /// The registers that a thread needs, over the most that it may have.
  double registerNeed = 0;
  /// Whether `num_ctas` has an effect.
  bool isClustered = false;
};

/// What the caches hold when a launch starts. Bounds always assume that they are warm.
enum class CacheState : uint8_t { Warm, Cold };

} // namespace ridge::autotune
