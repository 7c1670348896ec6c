// What a launch must meet for a configuration to do the whole job.

#pragma once

#include "autotune/roofline/Expression.h"
#include "lib/core/CompiledKernel.h"
#include "lib/core/Error.h"
#include "lib/core/Launch.h"

namespace ridge::autotune {

struct SymbolicAccess;

/// Gives the value of a piece of data, or of a coordinate that varies within a launch.
using LeafReader = llvm::function_ref<std::optional<int64_t>(Expression)>;

/// A comparison of two expressions over the arguments and the grid.
struct Relation {
  enum class Kind : uint8_t { AtLeast, MultipleOf };

  Kind kind = Kind::AtLeast;
  Expression left = nullptr, right = nullptr;

  /// The side that the problem sets, and the side that the configuration does.
  Expression getSize() const { return kind == Kind::AtLeast ? right : left; }
  Expression getTiling() const { return kind == Kind::AtLeast ? left : right; }
  bool operator==(const Relation &) const = default;
};

/// One part of a configuration's condition, such as `BLOCK >= n` or `n % BLOCK == 0`.
struct Requirement {
  /// What happens where it is not met.
  enum class Breach : uint8_t {
    /// The tiles stop short of a bound.
    Shortfall,
    /// A tile that has no mask runs past the end of its loop.
    Overrun,
  };

  Breach breach = Breach::Shortfall;
  /// Of the access.
  SourceLocation place;
  /// The length of its tile along the axis in question.
  int64_t tileLength = 1;
  /// The name of the array, if it is known, and whether it is read.
  std::pair<std::string, bool> region;
  /// Any one is enough.
  llvm::SmallVector<Relation, 1> alternatives;
  const SymbolicAccess *access = nullptr;

  /// An alternative that `evaluate` cannot compute counts as false.
  bool holds(const Launch &launch, LeafReader getLeaf = {}) const;
  /// An alternative whose size is data, which the arguments alone do not tell; or null. See
  /// Lengths.h.
  const Relation *findLoadedSize() const;
  /// "kernel.py:7 covers 64 of n = 1000"
  std::string describe(llvm::ArrayRef<KernelParameter> parameters, const Launch &launch,
                       std::optional<int64_t> loadedLength) const;
};

/// Nothing if it overflows, divides by zero, or depends on data or on coordinates that `getLeaf`
/// gives no value.
std::optional<int64_t> evaluate(Expression expression, const Launch &launch,
                                LeafReader getLeaf = {});

} // namespace ridge::autotune
