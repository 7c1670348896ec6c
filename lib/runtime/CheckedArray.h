#pragma once

#include "lib/core/ByteRange.h"
#include "lib/core/CompiledKernel.h"
#include "lib/runtime/Inspection.h"

namespace ridge {

/// An array that a launch may access.
struct CheckedArray {
  /// What reports call it: "'x'", "argument 2".
  std::string name;
  /// Elements are numbered from its pointer.
  Argument argument;
  unsigned elementBytes = 1;
  bool isWritten = true;
  /// Empty if its elements fill its span.
  std::vector<ArrayAxis> axes;

  /// The pointer arguments of a launch.
  static std::vector<CheckedArray> listFor(llvm::ArrayRef<KernelParameter> parameters,
                                           const Launch &launch);

  bool spans(uint64_t address) const { return argument.begin <= address && address < argument.end; }
  /// Whether `address` is in one of its elements. Where its axes overlap, all of its span counts.
  bool holds(uint64_t address) const;
  /// "element 5 of 'x'"
  std::string describeElement(uint64_t address) const;
};

} // namespace ridge
