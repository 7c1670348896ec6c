#pragma once

#include "autotune/workloads/Workload.h"
#include "lib/runtime/Device.h"

#include <map>

namespace ridge::autotune {
class IndexArrays;
} // namespace ridge::autotune

namespace ridge::tuner {

/// The buffers of a problem. One whose description uses knobs, as a routing table does, exists once
/// for each combination of their values. Every function throws `Error`.
class Buffers {
public:
  /// The buffer that `argument` describes, for the values in `scope`. It is made if it is new.
  Constant get(const Workload::Argument &argument, const Config &scope);
  Argument locate(const BufferLayout &layout) const;

  /// Puts them on `device` and fills them, and likewise those that are made later. Until then their
  /// addresses are made up. `place` is blamed if they take too much memory together.
  void allocate(Device &device, const SourceLocation &place);

  /// The initial contents of those made so far. They need no device, and outlive the buffers.
  std::shared_ptr<autotune::IndexArrays> getIndexArrays() const;

private:
  struct Contents {
    std::shared_ptr<const BufferLayout> layout;
    std::optional<Formula> init;
    Config scope;
    Argument argument;
  };
  struct Slot {
    Contents contents;
    SourceLocation location;
    std::unique_ptr<Buffer> memory;
  };

  void allocateFrom(size_t first, const SourceLocation &place);

  Device *device = nullptr;
  std::vector<Slot> slots;
  /// By the buffer's name and the values that its description uses.
  std::map<std::string, size_t> positions;
  uint64_t lastAddress = 0;
};

/// The names that a buffer's type, shape, strides and contents use.
std::vector<std::string> getNamesInBuffer(const Workload::Argument &argument);

} // namespace ridge::tuner
