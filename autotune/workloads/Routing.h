#pragma once

#include "autotune/workloads/Formula.h"

namespace ridge::tuner {

/// The tables of a mixture of experts in which every token picks `top_k` different experts at
/// random. A *pair* is numbered `token * top_k + choice`. Equal arguments give equal picks,
/// whatever the block's size.
struct Routing {
  /// The pairs in the order of their experts. Those of each expert are padded to whole blocks with
  /// the number of pairs.
  std::vector<int64_t> pairs;
  /// The expert of each block.
  std::vector<int64_t> experts;
  int64_t padding = 0;

  /// `call` has the arguments `tokens, top_k, experts, block`. Throws `Error`.
  static Routing of(const Formula &call, const Config &names);
};

} // namespace ridge::tuner
