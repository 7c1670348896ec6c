#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// The size of the elements that `step` counts in.
inline int64_t getPointeeBytes(AddPtrOp step) {
  return getElementBytes(
      mlir::cast<PointerType>(mlir::getElementTypeOrSelf(step.getType())).getPointee());
}

/// Whether `op` tells which of two signed integers is the lesser.
bool isOrdering(mlir::Operation *op);

/// What is known of a line's slope when the kernel compiles.
struct Slopes {
  static Slopes exactly(int64_t slope) { return {slope, slope}; }
  static Slopes scaled() { return {.isScaled = true}; }

  bool is(int64_t slope) const { return isConstant() && least == slope; }
  bool isConstant() const { return !isScaled && !isKinked(); }
  /// Whether it differs between runs.
  bool isKinked() const { return least != most; }
  /// The slope that the long runs are taken to have.
  int64_t getUsual() const { return most > 0 ? most : least; }
  int64_t getSteepest() const { return std::max(most, -least); }

  int64_t least = 0, most = 0;
  /// Whether it is instead the same in all runs, but has a factor that is known only at run time.
  bool isScaled = false;
};

/// The tiles on the way to a nest's addresses and masks that are lines in its runs (see `Run`).
class Lines {
public:
  /// What ends a run: a multiple of a divisor, or a change of sides.
  enum class Cut : uint8_t { None, Division, Kink };

  struct Entry {
    bool divides() const { return cut == Cut::Division; }

    TileRef tile;
    Slopes slopes;
    /// The places of the entries that it is computed from.
    llvm::SmallVector<size_t, 3> operands;
    Cut cut = Cut::None;
    /// Whether the tile is the same along a row, and is taken as the nest would take it.
    bool isRead = false;
    /// Whether it is the same in all runs of a row.
    bool isFixed = false;
    /// Whether it is a stored load, which is read from the arena. Its bounds end runs too.
    bool isStoredLoad = false;
    /// Whether it is the offsets of a view, or an access's pointers.
    bool isOffsets = false;
    bool isStoreMask = false;
  };

  /// The nest goes along `axis`, and computes the stored tiles `defines` itself. Each access comes
  /// with the tile that it reads or writes. Offsets may be kinked only if the nest
  /// `allowsFewerLanes`, since a run with an unusual slope goes element by element.
  Lines(ProgramEmitter &program, int axis, llvm::ArrayRef<mlir::Value> defines,
        llvm::ArrayRef<std::pair<mlir::Operation *, TileRef>> accesses, bool allowsFewerLanes);

  /// Each comes after those of its operands.
  llvm::ArrayRef<Entry> getEntries() const { return entries; }
  llvm::ArrayRef<std::pair<mlir::Operation *, TileRef>> getAccesses() const { return accesses; }
  /// The tile's place among the entries, if it is a line.
  std::optional<size_t> find(const TileRef &tile) const;

  /// Marks the entries that are roots, and all that those are computed from.
  llvm::SmallVector<bool> findNeeded(llvm::function_ref<bool(const Entry &)> isRoot) const;
  /// Whether `entry` is a source, or is computed from one.
  bool follows(const Entry &entry, llvm::function_ref<bool(const Entry &)> isSource) const;

  /// Whether some cut may fall within a vector. Otherwise a `LanePattern` does as well.
  bool isWorthwhile() const;
  /// Whether the lanes of each access are adjacent or equal in a usual run, so that a mask costs
  /// little.
  bool areAccessesPlain() const { return arePlain; }
  bool allowsFewerLanes() const { return mayNarrow; }
  /// Whether the runs or their lines may differ along another of the nest's axes.
  bool dependsOn(int otherAxis) const;
  /// An i1: whether the runs are long enough to repay their start.
  mlir::Value areLong() const;

private:
  /// What a search may do. A stored tile is computed again, and then `mayRead` is false: the
  /// buffers of its own operands may have been reused by now.
  struct Search {
    bool mayRead, mayKink;

    bool operator==(const Search &) const = default;
  };

  std::optional<Slopes> addOffsets(const TileRef &offsets);
  std::optional<Slopes> visit(const TileRef &tile, Search search);
  std::optional<Slopes> combine(Entry &entry, Search search);
  std::optional<Slopes> multiply(const TileRef &tile, llvm::ArrayRef<Slopes> operands) const;

  ProgramEmitter &program;
  int axis;
  llvm::ArrayRef<mlir::Value> defines;
  llvm::SmallVector<std::pair<mlir::Operation *, TileRef>> accesses;
  int numVisits = 0;
  bool mayNarrow, arePlain = true;
  std::vector<Entry> entries;
  /// The searches that have found no line.
  std::vector<std::pair<TileRef, Search>> failures;
};

} // namespace ridge::cpu
