#pragma once

#include "dialect/ridge/Ops.h"
#include "lib/analysis/AxisAnalysis.h"

namespace ridge::cpu {

struct DotBlocking;
struct KernelPlan;

/// A dot whose result is only stored, either at once or after the loop that accumulates it. Its
/// micro-kernels can then write to global memory themselves, in the last iteration, where the
/// writes overlap with arithmetic.
///
/// That performs the store early, which is legal if
/// 1. only scalar arithmetic comes between the two, and the store's view is known before the dot;
/// 2. the dot's operands come from other buffers than the one that is written;
/// 3. the store covers exactly what the micro-kernels write: whole vectors of pairs of rows.
/// The plan checks 1, and the compiled code checks 2 and 3.
///
/// If the result is converted or otherwise changed on its way, or 3 cannot hold, the store's own
/// nest can instead follow each *strip* of rows, whose micro-kernels have prefetched its lines. For
/// 1, only the ops of that nest come between the two, and its loads count as operands for 2.
struct DirectOutput {
  DotOp dot;
  /// Null if the store takes the dot's own result.
  mlir::scf::ForOp loop;
  StoreOp store;
  /// Null, or the tile that the store's nest reads, if it follows each strip.
  mlir::Value strips;
};

/// A dot that may have so few rows, padding aside, that it runs without packing and micro-kernels.
/// `dots/ThinDot.h` shows how.
struct ThinDot {
  static constexpr int64_t kMaxRows = 16;
  /// How many rows of the operand are read side by side. Memory delivers a few streams fastest.
  static constexpr int64_t kStreams = 4;

  /// The most rows for which it does. The compiled code compares, unless there are never more.
  int64_t maxRows;
  bool isAlways;
  /// The heights of the bands of rows that there is code for, from the lowest. The first that holds
  /// all rows is taken, or else several of the height `repeatedBand`.
  llvm::SmallVector<int64_t, 4> bands;
  int64_t repeatedBand = 0;
  /// Null, or the loop around the dot if that is *streamed*: it only loads, and sums thin dots with
  /// transposed right operands. All its iterations can then be done for a few columns at a time.
  mlir::scf::ForOp loop;
};

/// A right operand whose packed tiles stay in the arena, for later programs of the launch that load
/// the same ones. Each iteration of the loop around the dot has a *slot*, as far as a fixed budget
/// goes, and a *tag* that says which view it was packed from.
///
/// That skips loads, which is legal if the kernel writes nothing to their buffer, and has no way to
/// learn of anyone else's writes. The compiled code checks the first, and the plan the second.
struct KeptOperand {
  static constexpr int64_t kTagBytes = 128;

  DotOp dot;
  LoadOp load;
  int64_t slots = 0;
  /// Where the tags begin in the arena. The slots follow, and one buffer more.
  int64_t offset = 0;
};

/// The length of the aligned *pieces* of a row that are contiguous, and that its mask turns on or
/// off as a whole. A convolution's rows have one for each tap.
int64_t getRowPiece(LoadOp load, const AxisAnalysis &facts);

/// What the starts of a store's rows must be multiples of, for it to be non-temporal.
int64_t getNonTemporalAlignment(StoreOp store);

/// Decides which accesses to global memory get code for a fast path, and explains those that nearly
/// qualify. Each path also has a test at run time, and the general code to fall back on.
class FastPathPlan {
public:
  /// Reads the other members of `plan`.
  explicit FastPathPlan(const KernelPlan &plan);

  /// The load whose rows a dot's micro-kernels read in global memory, without packing; or null.
  /// Rows on the left that have several pieces are copied instead, but found in the same way.
  LoadOp getLhsInPlace(DotOp dot) const { return lhsInPlace.lookup(dot); }
  LoadOp getRhsInPlace(DotOp dot) const { return rhsInPlace.lookup(dot); }
  std::optional<ThinDot> getThinDot(DotOp dot) const { return thinDots.lookup(dot); }
  /// Null, or the loop whose iterations a team of threads may share out (see `dots/Team.h`).
  mlir::scf::ForOp getTeamLoop() const { return teamLoop; }
  /// How many rows of a dot's right operand come from one packed word; 1 if there are no words.
  int64_t getFields(DotOp dot) const { return fields.lookup(dot); }
  /// `op` is the dot or the store.
  std::optional<DirectOutput> getDirectOutput(mlir::Operation *op) const {
    return directOutputs.lookup(op);
  }
  llvm::ArrayRef<KeptOperand> getKeptOperands() const { return keptOperands; }
  /// Null unless the dot's right operand is kept.
  const KeptOperand *getKeptOperand(DotOp dot) const;
  /// Where the arena's planned tiles end, and those slots after them.
  int64_t getKeptEnd() const { return keptEnd; }
  bool mayBeNonTemporal(StoreOp store) const { return nonTemporal.contains(store); }

  /// One message for each fast path that was in question and is declined.
  llvm::ArrayRef<std::pair<mlir::Operation *, std::string>> getRemarks() const { return remarks; }

private:
  std::optional<ThinDot> planThinDot(DotOp dot);
  /// Whether `loop` has thin dots, and carries only their sums and counters that end with it.
  bool carriesOnlyThinSums(mlir::scf::ForOp loop) const;
  void planStreaming(mlir::scf::ForOp loop);
  void planTeam();
  LoadOp planInPlace(DotOp dot, bool isLhs);
  void planDirectOutput(DotOp dot);
  void planKeeping(DotOp dot);
  void placeKeptOperands();
  void planNonTemporal(llvm::ArrayRef<StoreOp> stores);
  void remarkOnScalarCode(mlir::Operation *op);
  /// Whether there is no obstacle. If there is, records a remark that `op` has this `loss`.
  bool accept(mlir::Operation *op, const llvm::Twine &loss, const char *obstacle);

  const KernelPlan &plan;
  llvm::DenseMap<mlir::Operation *, LoadOp> lhsInPlace, rhsInPlace;
  llvm::DenseMap<mlir::Operation *, std::optional<DirectOutput>> directOutputs;
  llvm::DenseMap<mlir::Operation *, std::optional<ThinDot>> thinDots;
  llvm::DenseMap<mlir::Operation *, int64_t> fields;
  llvm::SmallVector<KeptOperand, 2> keptOperands;
  int64_t keptEnd = 0;
  mlir::scf::ForOp teamLoop;
  llvm::DenseSet<mlir::Operation *> nonTemporal;
  std::vector<std::pair<mlir::Operation *, std::string>> remarks;
};

} // namespace ridge::cpu
