// Shows from the IR whether a constexpr only says how the work is cut up.

#pragma once

#include "autotune/coverage/Pattern.h"

namespace ridge::autotune {

/// What a kernel computes with one value of a constexpr, to be compared with another.
class Probe {
public:
  struct Reading {
    /// See `Tiling::of`.
    bool areTilesRows = false;
    /// Each program stands for `count` neighbours along this axis.
    unsigned gridAxis = 0;
    int64_t count = 1;
  };

  /// Takes `kernel` as `Coverage` does.
  Probe(const KernelModule &kernel, Reading reading);

  /// Whether the programs of both do the same, as where one unrolls what the other stands for.
  bool doesSameAs(const Probe &other) const {
    return accesses == other.accesses && values == other.values && inflows == other.inflows &&
           !drawsTickets;
  }

  /// Why the result may differ from that of `other`, in which one constexpr has another value; or
  /// "" if the two differ just in the size or the order of their tiles.
  std::string findDependence(const Probe &other) const;
  /// The axes of its tiles that have other lengths in `other`.
  std::vector<const TiledAxis *> findResizedAxes(const Probe &other) const;
  /// A weaker test, which holds for any two values of a knob.
  bool usesSameArithmetic(const Probe &other) const { return arithmetic == other.arithmetic; }

  const Tiling &getTiling() const { return tiling; }
  llvm::ArrayRef<KernelParameter> getParameters() const { return model.parameters; }
  bool hasDot() const { return usesDot; }

private:
  /// An op that combines or permutes the elements along an axis.
  struct Combination {
    int64_t length = 0;
    /// If a plain store gets its result: how many loops are around both.
    std::optional<unsigned> storeDepth;
    /// Whether it is a scan whose total goes on to the next iteration.
    bool isRunning = false;
    bool isSum = false, addsPadding = false;
  };

  static bool combinesPartOfAxis(const Combination &combination, const TiledAxis &axis);
  void readOp(mlir::Operation *op, Slicer &slicer);

  AccessModel model;
  Tiling tiling;
  Pattern pattern{model, tiling};
  std::set<uint64_t> accesses, values, arithmetic;
  /// For each of `tiling.axes`, a digest of how programs and iterations choose their tile.
  std::vector<uint64_t> orders;
  std::vector<Combination> combinations;
  /// The line of each write, and how many loads reach it.
  std::set<std::pair<unsigned, unsigned>> inflows;
  /// The iterations of loops that pass on more than counters, to a plain store.
  std::set<Expression> statefulLoops;
  bool usesDot = false, drawsTickets = false;
};

} // namespace ridge::autotune
