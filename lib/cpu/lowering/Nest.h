#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// The positions that a nest visits: from `begin` up to `end` on each axis, as i64 values.
struct IterationSpace {
  /// The part of a shape below `limits`; all of it if they are empty.
  IterationSpace(ProgramEmitter &program, llvm::ArrayRef<int64_t> shape, const Limits &limits = {});
  /// The part of a tile that is not padding.
  static IterationSpace of(ProgramEmitter &program, mlir::Value tile);

  /// Emits a loop for each axis, except those whose step is 0: their index stays null.
  void forEach(VectorBuilder &code, llvm::ArrayRef<int64_t> steps,
               llvm::function_ref<void(const Values &)> body) const;

  llvm::SmallVector<int64_t, 4> shape;
  Values begin, end;
  /// Empty, or the kernel's own values that `end` comes from.
  Limits limits;
};

/// A loop nest over an iteration space, whose innermost loop handles a few vectors at a time. That
/// loop is split into zones (see `Zone`), and the body is emitted once for each. Whole vectors are
/// visited, so the body may see positions just outside the space, though never outside the shape.
struct Nest {
  static constexpr int64_t kMaxLanes = 64;

  /// Calls `body` to emit the work at one point, after the reductions have read theirs.
  void emit(ProgramEmitter &program, llvm::function_ref<void(IterationPoint &)> body) const;

  IterationSpace space;
  /// The values and views that the body evaluates; null entries are ignored.
  Values inputs;
  /// The stored tiles that the nest computes itself, in order.
  Values defines;
  llvm::SmallVector<ReduceOp, 1> reductions;
  /// The store that the body performs, if any.
  StoreOp store;
  llvm::ArrayRef<PrefetchPlan::Prefetch> prefetches;
  int64_t maxLanes = kMaxLanes;
  /// For a path that is rarely taken: one masked loop, a single vector wide, in place of the zones.
  bool isUnpeeled = false;
  /// Whether the store is non-temporal. Each vector is then one cache line of its destination,
  /// which needs every access of the nest to be a view with contiguous rows.
  bool isNonTemporal = false;
  /// Whether rows may be cut into runs (see `Run`). The body must then write through its point.
  bool allowsRuns = false;
  /// Null, or an i1: whether the body may be done twice at a position. A run then ends in a whole
  /// vector that overlaps the one before.
  mlir::Value isRepeatable;
  /// Null, or the position in each row from which on only the reductions need the nest.
  mlir::Value endOfFills;
  /// If not null, it gives an i1 for a point in a run: whether that run is to be done at all.
  llvm::function_ref<mlir::Value(const IterationPoint &)> needsRun;
  /// Null, or an i1: whether that is likely to leave out many.
  mlir::Value skipsRuns;
  /// If not null, it is called for each row with its index, and with what emits the row's loops.
  llvm::function_ref<void(Values, llvm::function_ref<void()>)> aroundRow;
};

/// Emits a step of the schedule that is a nest.
void emitNest(ProgramEmitter &program, const ScheduleStep &step);

struct FillOptions {
  /// The index at which the buffer begins, if it holds only part of the tile.
  Values origin;
  llvm::ArrayRef<PrefetchPlan::Prefetch> prefetches;
};

/// Evaluates `tile` within `space` into `buffer`, unless it is there already.
void emitFill(ProgramEmitter &program, const TileBuffer &buffer, mlir::Value tile,
              const IterationSpace &space, const FillOptions &options = {});

} // namespace ridge::cpu
