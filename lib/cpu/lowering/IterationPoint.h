#pragma once

#include "lib/cpu/lowering/Runs.h"

namespace ridge::cpu {

/// The loop along a row is split (peeled) at the bounds of the views that its nest accesses, so
/// that most vectors need no mask. The parts are called zones:
///
///     |  Edge  |      Inside      |  Edge  |  Outside  |
///          ^ the last lower bound    ^ from the first upper bound to the last
enum class Zone : uint8_t {
  /// Within all bounds, so no access needs a mask for them.
  Inside,
  /// Anywhere: each access checks its own bounds.
  Edge,
  /// Beyond all bounds, so bounded loads give their `other` and touch nothing.
  Outside,
};

/// One iteration of a nest's innermost loop: `lanes` neighbouring positions. It evaluates tiles
/// there, each at most once. A result is a scalar if it is the same in all lanes.
class IterationPoint {
public:
  /// With the defaults, it evaluates scalars.
  explicit IterationPoint(ProgramEmitter &program, Values index = {}, int vectorAxis = 0,
                          int64_t lanes = 1, Zone zone = Zone::Edge)
      : program(program), code(program.code), index(std::move(index)), vectorAxis(vectorAxis),
        lanes(lanes), zone(zone) {}

  /// `value` is a scalar, or a tile of the nest's shape.
  mlir::Value evaluate(mlir::Value value) { return evaluate(TileRef::of(value)); }
  mlir::Value evaluate(const TileRef &tile);
  /// The same, widened to all lanes.
  mlir::Value evaluateLanes(mlir::Value value) { return code.splat(evaluate(value), lanes); }
  /// Evaluates a tile from its op's operands, even if it is stored.
  mlir::Value compute(mlir::Value value) { return compute(TileRef::of(value)); }
  mlir::Value compute(const TileRef &tile);

  /// Makes `value` what `tile` evaluates to, and returns it.
  mlir::Value remember(const TileRef &tile, mlir::Value value);

  /// Writes the lanes of `tile` to its place in `buffer`, which may begin at the index `origin`.
  void write(const TileBuffer &buffer, mlir::Value tile, mlir::ValueRange origin = {});

  /// Null unless the point is in a run, in which `tile` is a line.
  const Line *findLine(const TileRef &tile) const { return run ? run->find(tile) : nullptr; }
  /// The value that a line has in the first lane.
  mlir::Value getFirstLane(const Line &line);
  /// Whether the position of the first lane is a multiple of the number of lanes.
  bool isAligned() const { return !isNonTemporal && !run && !overlaps; }

  /// The index, on the tile's own axes, of the first lane.
  Values getIndex(const TileRef &tile) const;
  /// The tile's axis along which the lanes lie, if it varies from lane to lane.
  std::optional<int> getLaneAxis(const TileRef &tile) const;
  int64_t getLanes(const TileRef &tile) const { return tile.dependsOn(vectorAxis) ? lanes : 1; }

  ProgramEmitter &program;
  VectorBuilder &code;
  Values index;
  int vectorAxis;
  int64_t lanes;
  Zone zone;
  /// Whether the nest's store is non-temporal. The vectors are then aligned to its cache lines, not
  /// to the tile, so they may reach past both ends of a row.
  bool isNonTemporal = false;
  /// Whether the vector may have been moved back, to end where its row does.
  bool overlaps = false;
  bool readsHalfLines = false;
  /// Whether the row is known to lie within the bounds of all accesses on the other axes.
  bool areRowsOn = false;
  /// Null, or the run that the point lies in. If the vector overhangs its end, `isInRun` is the
  /// mask of the lanes before that.
  const Run *run = nullptr;
  mlir::Value isInRun;

private:
  mlir::Value compareWithLine(const TileRef &tile, const Values &operands);
  mlir::Value computeElementwise(const TileRef &tile, mlir::Operation *op);
  mlir::Value computeSplit(const TileRef &tile, SplitOp split);
  mlir::Value computeGather(const TileRef &tile, GatherOp gather);

  llvm::DenseMap<mlir::Value, llvm::SmallVector<std::pair<TileRef, mlir::Value>, 1>> known;
};

} // namespace ridge::cpu
