// What a caller may add to a launch on a device that checks accesses.

#pragma once

#include "lib/core/Error.h"
#include "lib/core/Launch.h"

#include <functional>

namespace ridge {

/// An axis of an array: its number of elements, and the bytes from one to the next.
struct ArrayAxis {
  int64_t size, stride;
};

/// A variable of a kernel, as one program has it at a watched line.
struct WatchedValue {
  std::string name;
  /// The element type as signatures spell it. It is empty for a compile-time value, which `bytes`
  /// then spells as Python would.
  std::string type;
  std::vector<int64_t> shape;
  /// The elements in row-major order.
  std::string bytes;
};

/// The index of an argument, and its axes.
using ArrayView = std::pair<size_t, std::vector<ArrayAxis>>;

struct Inspection {
  bool checksRaces = true;
  /// The arguments that have gaps between their elements.
  std::vector<ArrayView> views;
  /// Calls do not overlap, but may come from any thread.
  std::function<void(const Message &)> warn;

  struct Watch {
    ProgramId program;
    /// The reference interpreter calls it each time that `program` passes the watchpoint.
    std::function<void(llvm::ArrayRef<WatchedValue>)> show;
  };
  /// One for each `Watchpoint` that the kernel was compiled with.
  std::vector<Watch> watches;
};

} // namespace ridge
