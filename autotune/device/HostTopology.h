#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ridge::autotune {

/// What the operating system says of this machine's processor.
struct HostTopology {
  struct Cache {
    int level = 0;
    /// The size of one copy.
    int64_t bytes = 0;
    /// How many copies the CPUs that this process may use can reach.
    int copies = 1;
    /// Whether it serves only one core.
    bool isPrivate = false;
  };

  std::string product;
  /// The data caches, nearest first.
  std::vector<Cache> caches;
};

/// Gives typical caches where the system does not list them.
HostTopology getHostTopology();

/// Binds the calling thread, number `index` of `count`, to a processor of its own if this process
/// may use exactly so many. With more to choose from, the scheduler knows better which are free.
void bindThread(int index, int count);

} // namespace ridge::autotune
