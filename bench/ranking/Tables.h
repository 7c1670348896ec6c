// Reads files of timings. docs/cost-model.md lists their forms.

#pragma once

#include "bench/ranking/Timings.h"

namespace ridge::bench {

struct Tables {
  /// The most problems to keep of each published set on each card.
  size_t maxProblems = SIZE_MAX;
  /// The card or device file for a table of scripts/gpu-check; if empty, the file beside it.
  std::string ownDevice;

  std::map<std::string, Setup> setups;
  std::vector<Group> groups;
  /// Whether a table came from a rehearsal, so that its times mean nothing.
  bool isRehearsal = false;

  /// Adds a file, whose header tells its form. Throws `Error`.
  void read(const std::string &path);
};

} // namespace ridge::bench
