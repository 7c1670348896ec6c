#pragma once

#include "python/src/Recording.h"

namespace ridge::python {

/// The code for one specialisation of a function. It loads at its first launch.
class Kernel {
public:
  /// Compiles, through the disk cache.
  explicit Kernel(const Call &call);

  /// `call` must have the key of the call that this was compiled for.
  void launch(const Call &call);
  /// Checks nothing. Every launch must name the same device.
  void launch(Device &device, const Launch &launch);
  Executable &load(Device &device);

  CompiledKernel compiled;

private:
  void checkMetaTensors(const Call &call) const;

  std::unique_ptr<Executable> executable;
  std::shared_ptr<KernelRecord> record;
};

} // namespace ridge::python
