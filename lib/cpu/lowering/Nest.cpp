#include "lib/cpu/lowering/Nest.h"

#include "lib/cpu/lowering/Bands.h"
#include "lib/cpu/lowering/Cutoffs.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/NestBody.h"
#include "lib/cpu/lowering/PrefetchDistance.h"
#include "lib/cpu/lowering/Reduction.h"
#include "lib/cpu/lowering/RunLoops.h"
#include "lib/cpu/lowering/SeparableLoad.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// With more accesses that have bounds, all edges share one copy of the body, to save compile time.
static constexpr size_t kMaxAccessesForSeparateEdges = 12;
/// A load that closely follows a store with the same low address bits waits for it (4K aliasing).
/// So a non-temporal nest loads several cache lines before it stores any, if a row is long enough.
static constexpr int64_t kNonTemporalLinesPerIteration = 2, kMinLinesForBatches = 8;
/// A load as wide as a cache line lies across two unless it is aligned, and is slow if they miss
/// L1. With this many in a stream, as in a stencil, loading halves is a third faster on a Zen 5.
static constexpr size_t kMinLoadsInHalves = 4;
/// A shorter row is a vector or two, which runs would only split further.
static constexpr int64_t kMinWidthForRuns = 64;

IterationSpace::IterationSpace(ProgramEmitter &program, ArrayRef<int64_t> shape,
                               const Limits &limits)
    : shape(shape), limits(limits) {
  for (auto [axis, size] : llvm::enumerate(shape)) {
    bool isLimited = !limits.empty() && limits[axis];
    begin.push_back(program.code.index(0));
    end.push_back(isLimited ? program.getIndex(limits[axis]) : program.code.index(size));
  }
}

IterationSpace IterationSpace::of(ProgramEmitter &program, Value tile) {
  return IterationSpace(program, getShape(tile.getType()), program.plan.padding.get(tile));
}

void IterationSpace::forEach(VectorBuilder &code, ArrayRef<int64_t> steps,
                             function_ref<void(const Values &)> body) const {
  Values index(shape.size());
  auto visitAxis = [&](auto &self, size_t axis) -> void {
    if (axis == shape.size())
      return body(index);
    if (steps[axis] == 0)
      return self(self, axis + 1);
    code.forEach(begin[axis], end[axis], steps[axis], [&](Value position) {
      index[axis] = position;
      self(self, axis + 1);
    });
  };
  visitAxis(visitAxis, 0);
}

namespace {

class NestEmitter {
public:
  NestEmitter(ProgramEmitter &program, const Nest &nest,
              function_ref<void(IterationPoint &)> emitBody)
      : program(program), code(program.code), nest(nest), emitBody(emitBody), body(program, nest),
        axis(getVectorAxis(nest.space.shape)), width(nest.space.shape[axis]) {
    planRuns();
    lanes = chooseLanes(program, nest, body, lines ? &*lines : nullptr);
    for (ReduceOp reduce : nest.reductions)
      reductions.emplace_back(program, reduce, lanes);
    if (lanes == 1 || !llvm::all_of(reductions, std::mem_fn(&Reduction::allowsRuns)))
      lines.reset();
    if (!lines)
      edgeLanes = chooseEdgeLanes(program, nest, body, lanes);
    if (Bands::suit(program, nest, body, reductions, lines ? &*lines : nullptr))
      bands.emplace(program, nest, body, lines.has_value());
    for (const TileRef &tile : body.expression.comparisons)
      if (std::optional<UpperBound> bound = UpperBound::match(tile);
          bound && !reductions.empty() && nest.space.limits[bound->loop] == bound->limit)
        guards.push_back(tile);
    isHeld = body.isHeld && !lines;
    cutoffs = Cutoffs(program, body.expression, axis, width);
    // Past a cutoff, a row would lose its runs, and a store its plain vectors.
    auto hasMask = [](const auto &access) { return Access::of(access.first)->mask != nullptr; };
    endsInsideAtCutoffs = !lines && (!nest.store || llvm::any_of(body.accesses, hasMask));
    for (PrefetchPlan::Prefetch prefetch : nest.prefetches)
      distances.emplace_back(program, prefetch.load, prefetch.target,
                             bands && !nest.store ? Bands::kRows : 1, prefetch.onlyMoves);
    if (nest.isNonTemporal && program.isEnabled("prefetch"))
      storeDistance.emplace(program, nest.store, PrefetchTarget::NearSameColumn);
    else if (!body.isUnpeeled && program.plan.prefetches.coversStore(nest.store))
      storeDistance.emplace(program, nest.store, PrefetchTarget::Near, /*rowsAtOnce=*/1,
                            /*onlyMoves=*/true);
  }

  void emit() {
    SmallVector<int64_t> steps(nest.space.shape.size(), 1);
    steps[axis] = 0;
    if (bands)
      steps[bands->axis] = 0;
    nest.space.forEach(code, steps, [&](const Values &index) {
      if (bands)
        return emitBands(index);
      nest.aroundRow ? nest.aroundRow(index, [&] { emitRow(index); }) : emitRow(index);
    });
  }

private:
  /// How far along a row the emitted loops have come, and what the reductions carry there.
  struct RowProgress {
    Value position;
    Values carried;
  };

  void planRuns() {
    if (!nest.allowsRuns || nest.isNonTemporal || body.isUnpeeled || !program.isEnabled("runs") ||
        !program.isEnabled("zones") || width < kMinWidthForRuns)
      return;
    lines.emplace(program, axis, nest.defines, body.accesses,
                  /*allowsFewerLanes=*/nest.reductions.empty() && !body.expression.hasPolynomial);
    if (!lines->isWorthwhile())
      lines.reset();
  }

  void emitBands(Values index) {
    bands->forEach([&](Value first, Value end) {
      index[bands->axis] = first;
      bandEnd = end;
      emitRow(index);
    });
  }

  /// These round a position in the row to the start of a vector.
  Value roundDown(Value position) {
    return code.add(code.roundDown(code.sub(position, origin), lanes), origin);
  }
  Value roundUp(Value position) { return roundDown(code.add(position, lanes - 1)); }

  /// Prefetches the partial cache lines at the ends of a coming row of a non-temporal store.
  /// Returns the first position in the row at `index` at which a line of the destination begins.
  Value beginNonTemporalRow(Values index) {
    auto locate = [&](Value position) {
      index[axis] = position;
      IterationPoint point(program, index, axis);
      return GlobalAccess(point, nest.store).getPointer();
    };
    auto getBytesToBoundary = [&](Value pointer) {
      return code.bitAnd(code.sub(0, code.toAddress(pointer)), kCacheLineBytes - 1);
    };
    // A partial line takes an ordinary store, whose miss would hold up all later stores.
    Value distance =
        storeDistance && *storeDistance ? storeDistance->get(code, index) : code.index(0);
    for (Value end : {nest.space.begin[axis], nest.space.end[axis]}) {
      Value pointer = code.advance(locate(end), code.getI8Type(), distance);
      Value isPartial = code.less(0, getBytesToBoundary(pointer));
      code.prefetch(code.select(isPartial, pointer, program.getDummyPointer()), 1);
    }
    return code.shiftRight(getBytesToBoundary(locate(code.index(0))),
                           llvm::Log2_64(kCacheLineBytes / lanes));
  }

  /// Whether the accesses with bounds all have the same ones, on the axes other than the vectors'.
  bool haveSameRows(ArrayRef<std::pair<Access, TileRef>> accesses) {
    auto getRowBounds = [&](const std::pair<Access, TileRef> &each) {
      const auto &[access, tile] = each;
      SmallVector<std::tuple<int, bool, Value>> bounds;
      for (auto [own, loop] :
           llvm::enumerate(ArrayRef(tile.loops).take_front(access.lower.size()))) {
        if (loop != axis && access.hasLowerBound(own))
          bounds.emplace_back(loop, false, access.lower[own]);
        if (loop != axis && access.hasUpperBound(own))
          bounds.emplace_back(loop, true, access.upper[own]);
      }
      return bounds;
    };
    return llvm::all_equal(llvm::map_to_vector(accesses, getRowBounds));
  }

  /// Emits the loop for one zone: from where the last one stopped up to `until`, or to the row's
  /// end if that comes first or `until` is null.
  void emitZone(const IterationPoint &row, Zone zone, Value until, RowProgress &progress) {
    Value end = until ? code.max(progress.position, code.min(until, rowEnd)) : rowEnd;
    IterationPoint inZone = row;
    inZone.zone = zone;
    if (zone == Zone::Inside && lines)
      return emitInRuns(inZone, end, progress);
    if (zone == Zone::Outside && mayEndEarly())
      return emitPadding(inZone, progress);
    emitLoop(inZone, end, progress);
  }

  /// What the runs leave of the row, an edge zone must do.
  void emitInRuns(const IterationPoint &row, Value end, RowProgress &progress) {
    end = code.select(lines->areLong(), end, progress.position);
    std::optional<Band> band;
    if (bands && nest.store)
      band = {bands->axis, bandEnd};
    progress.carried = emitRuns(*lines, row, {progress.position, end}, band, nest, progress.carried,
                                [&](auto &&...arguments) { return emitPoint(arguments...); });
    progress.position = roundUp(end);
  }

  void emitLoop(const IterationPoint &row, Value end, RowProgress &progress) {
    auto emitAt = [&](Value position, const Values &carried) {
      return emitPoint(row, position, carried);
    };
    if (isHeld && isZeroInteger(progress.position) && end == rowEnd)
      for (int64_t position = 0; position < width; position += lanes)
        progress.carried = emitAt(code.index(position), progress.carried);
    // The masks of a row of one vector are then the same every time, and move out of loops.
    else if (row.lanes == width && !nest.isNonTemporal && !lines && end != progress.position)
      progress.carried = code.branch(
          code.less(progress.position, end), [&] { return emitAt(origin, progress.carried); },
          [&] { return progress.carried; });
    else
      progress.carried = code.loop(progress.position, end, row.lanes, progress.carried, emitAt);
    progress.position = end;
  }

  /// Emits what is left of `inside`, which all accesses have on, a register at a time. If the row
  /// ends there, the last one may overlap the one before, and then nothing needs a mask.
  void finishInside(IterationPoint point, RowRange inside, RowProgress &progress) {
    Value overlaps = code.bitAnd(code.equal(inside.end, nest.space.end[axis]),
                                 code.atMost(code.add(inside.begin, point.lanes), inside.end));
    Value end = code.select(code.bitAnd(overlaps, nest.isRepeatable), inside.end,
                            code.roundDown(inside.end, point.lanes));
    point.zone = Zone::Inside;
    point.overlaps = true;
    code.forEach(progress.position, end, point.lanes, [&](Value position) {
      emitPoint(point, code.min(position, code.sub(end, point.lanes)), {});
    });
    progress.position = code.max(progress.position, code.roundUp(end, point.lanes));
  }

  bool mayEndEarly() const {
    return nest.endOfFills && !reductions.empty() &&
           llvm::all_of(reductions, std::mem_fn(&Reduction::isPlainAlongRow));
  }

  /// Emits the outside zone of a nest that goes on only for its reductions. It ends early if they
  /// see the same elements throughout, of which one is as good as many, as is zero in a sum.
  void emitPadding(const IterationPoint &row, RowProgress &progress) {
    if (!cutoffs.empty())
      emitLoop(row, code.max(progress.position, code.min(roundUp(cutoffs.findLast(row)), rowEnd)),
               progress);
    auto emitVector = [&](Value position, const Values &carried) {
      IterationPoint point = row;
      cutoffs.decide(point, /*holds=*/false);
      Value watched = point.index[axis] = LLVM::FreezeOp::create(code, position);
      for (Value tile : nest.defines)
        point.compute(tile);
      Value next = code.add(position, lanes), isDone = code.boolean(true);
      if (!isZeroInteger(nest.endOfFills))
        isDone = code.atMost(nest.endOfFills, next);
      for (Reduction &reduction : reductions)
        isDone = code.bitAnd(isDone, reduction.ignoresRepeats(point));
      if (watched.use_empty())
        next = code.select(isDone, rowEnd, next);
      return std::pair{next, finishPoint(point, carried)};
    };
    progress.carried = code.loopUnevenly(progress.position, rowEnd, progress.carried, emitVector);
  }

  /// Emits the loops along one row. A row that lies within all bounds on the other axes is *on*,
  /// and gets the zones edge, inside and edge. Any other row is masked throughout. Without a store,
  /// whose bounds end the row, the outside zone follows.
  void emitZones(IterationPoint &row, RowProgress &progress) {
    SmallVector<std::pair<Access, TileRef>> accesses;
    // The bounds along the row are the same for all rows; only these two values differ.
    Value areAllOn = code.boolean(true), isAnyOn = code.boolean(false);
    Value lastBegin, firstEnd, lastEnd;
    for (const auto &[op, tile] : body.accesses) {
      GlobalAccess access(row, op, tile.loops);
      if (!access.hasBounds())
        continue;
      accesses.emplace_back(*Access::of(op), tile);
      areAllOn = code.bitAnd(areAllOn, access.isRowOn());
      isAnyOn = code.bitOr(isAnyOn, access.isRowOn());
      RowRange span = access.getRowRange();
      lastBegin = lastBegin ? code.max(lastBegin, span.begin) : span.begin;
      firstEnd = firstEnd ? code.min(firstEnd, span.end) : span.end;
      lastEnd = lastEnd ? code.max(lastEnd, span.end) : span.end;
    }
    endsInsideAtCutoffs &= !accesses.empty() && !cutoffs.empty();
    if (accesses.empty() && mayEndEarly() && !cutoffs.empty() && !lines && lanes < width) {
      emitZone(row, Zone::Inside, roundUp(cutoffs.findLast(row)), progress);
      return emitZone(row, Zone::Outside, {}, progress);
    }
    if (accesses.empty()) {
      emitZone(row, Zone::Inside, {}, progress);
      return emitZone(row, Zone::Edge, {}, progress);
    }

    endsInsideAtGuards = !guards.empty();
    if (endsInsideAtGuards)
      firstEnd = code.min(firstEnd, nest.space.end[axis]);
    if (endsInsideAtCutoffs)
      firstEnd = code.min(firstEnd, cutoffs.findFirst(row));

    // A store's nest visits only the rows within its bounds. If all accesses have those bounds,
    // every row is on.
    bool areRowsAlike =
        haveSameRows(accesses) && (!nest.store || GlobalAccess(row, nest.store).hasBounds());
    row.areRowsOn = areRowsAlike && nest.store;
    // With mask registers, a row of a single vector is as fast masked as not.
    if (body.isUnpeeled || !program.isEnabled("zones") ||
        ((lanes == width || isHeld) && program.machine.hasAvx512() && !nest.isNonTemporal &&
         !lines))
      return emitZone(row, Zone::Edge, {}, progress);

    Value edgeEnd = nest.store ? Value() : roundUp(lastEnd);
    auto emitRowThatIsOn = [&] {
      IterationPoint on = row;
      on.areRowsOn = true;
      IterationPoint inside = on;
      on.lanes = edgeLanes.value_or(lanes);
      RowProgress own = progress;
      if (!isZeroInteger(lastBegin) || nest.isNonTemporal)
        emitZone(on, Zone::Edge, roundUp(lastBegin), own);
      if (nest.isNonTemporal && width >= kMinLinesForBatches * lanes)
        inside.lanes = std::min(lanes * kNonTemporalLinesPerIteration, Nest::kMaxLanes);
      Value room = code.sub(code.min(firstEnd, rowEnd), own.position);
      Value insideEnd = inside.lanes == lanes
                            ? roundDown(firstEnd)
                            : code.add(own.position, code.roundDown(room, inside.lanes));
      // Runs need not end at a whole vector, and so can finish a store's row.
      if (lines && nest.store)
        insideEnd = code.select(code.equal(firstEnd, nest.space.end[axis]), firstEnd, insideEnd);
      emitZone(inside, Zone::Inside, insideEnd, own);
      if (edgeLanes)
        finishInside(on, {lastBegin, firstEnd}, own);
      emitZone(on, Zone::Edge, edgeEnd, own);
      own.carried.push_back(own.position);
      return own.carried;
    };
    auto emitOtherRow = [&] {
      RowProgress own = progress;
      IterationPoint edge = row;
      edge.lanes = edgeLanes.value_or(lanes);
      if (!areRowsAlike)
        emitZone(edge, Zone::Edge, nest.store ? Value() : code.select(isAnyOn, edgeEnd, 0), own);
      own.carried.push_back(own.position);
      return own.carried;
    };
    // The compact form: a loop of two iterations, of which the first does the left edge and the
    // inside, and the second the right edge.
    auto emitSide = [&](Value side, const Values &state) {
      RowProgress own{state.back(), Values(ArrayRef(state).drop_back())};
      Value isLeft = code.bitAnd(code.equal(side, 0), areAllOn);
      emitZone(row, Zone::Edge, code.select(isLeft, roundUp(lastBegin), edgeEnd ? edgeEnd : rowEnd),
               own);
      emitZone(row, Zone::Inside, code.select(isLeft, roundDown(firstEnd), own.position), own);
      own.carried.push_back(own.position);
      return own.carried;
    };
    if (accesses.size() > kMaxAccessesForSeparateEdges) {
      progress.carried.push_back(progress.position);
      progress.carried = code.loop(0, 2, 1, progress.carried, emitSide);
    } else {
      progress.carried =
          code.branch(row.areRowsOn ? code.boolean(true) : areAllOn, emitRowThatIsOn, emitOtherRow);
    }
    progress.position = progress.carried.pop_back_val();
    if (!nest.store)
      emitZone(row, Zone::Outside, {}, progress);
  }

  void emitRow(const Values &index) {
    IterationPoint row(program, index, axis, lanes);
    row.isNonTemporal = nest.isNonTemporal;
    row.readsHalfLines = nest.isNonTemporal && program.machine.vectorBits == 512 &&
                         body.expression.loads.size() >= kMinLoadsInHalves;
    origin = nest.isNonTemporal ? beginNonTemporalRow(index) : code.index(0);
    // Hoist the reads that are invariant along the row: LLVM cannot tell that the loop's writes to
    // the arena do not alias them.
    for (const TileRef &tile : body.expression.stored)
      if (!tile.dependsOn(axis) && !tile.dependsOn(TileRef::kComputed) &&
          !(bands && tile.dependsOn(bands->axis)))
        row.evaluate(tile);

    if (!bands || nest.store)
      for (PrefetchDistance &distance : distances)
        distance.beginRow(row);

    RowProgress progress{roundDown(nest.space.begin[axis]), {}};
    for (Reduction &reduction : reductions)
      progress.carried.append(reduction.begin());
    // A tile of one vector stays in registers only if no loop decides whether it is computed.
    rowEnd = isHeld || (lanes == width && !nest.defines.empty()) ? code.index(width)
             : edgeLanes ? code.roundUp(nest.space.end[axis], *edgeLanes)
                         : roundUp(nest.space.end[axis]);
    emitZones(row, progress);
    ArrayRef<Value> left = progress.carried;
    for (Reduction &reduction : reductions)
      reduction.finish(index, takeCarried(left, reduction));
  }

  /// It has a point of its own, since it may read offsets that the nest has yet to define.
  void prefetch(IterationPoint point) {
    for (auto [prefetch, lookahead] : llvm::zip_equal(nest.prefetches, distances))
      if (lookahead && point.zone != Zone::Outside)
        GlobalAccess(point, prefetch.load).prefetch(prefetch, lookahead);
    if (storeDistance && *storeDistance && !nest.isNonTemporal)
      GlobalAccess(point, nest.store).prefetch({}, *storeDistance);
  }

  void emitColumnOfBand(IterationPoint &top) {
    auto emitOne = [&](Value row, const Values &before) {
      IterationPoint point = top;
      point.index[bands->axis] = row;
      if (!nest.store)
        for (PrefetchDistance &distance : distances)
          distance.beginRow(point);
      prefetch(point);
      Values after;
      for (auto [reduction, partial] : llvm::zip_equal(reductions, before))
        after.push_back(reduction.updateBand(point, partial));
      if (nest.store)
        emitBody(point);
      return after;
    };
    Values partials;
    for (Reduction &reduction : reductions)
      partials.push_back(code.splat(reduction.getNeutral(), lanes));
    partials = code.loop(top.index[bands->axis], bandEnd, 1, partials, emitOne);
    for (auto [reduction, partial] : llvm::zip_equal(reductions, partials))
      reduction.finishBand(top, partial);
  }

  Values emitPoint(IterationPoint point, Value position, ArrayRef<Value> carried) {
    point.index[axis] = position;
    for (const TileRef &guard : guards)
      if (!guard.dependsOn(axis) || (point.zone == Zone::Inside && endsInsideAtGuards))
        point.remember(guard, code.boolean(true));
    if (point.zone == Zone::Inside && endsInsideAtCutoffs)
      cutoffs.decide(point, /*holds=*/true);
    // A store's runs go along one row of their band after another.
    if (bands && !(nest.store && point.run)) {
      emitColumnOfBand(point);
      return {};
    }
    prefetch(point);
    for (Value tile : nest.defines)
      point.compute(tile);
    return finishPoint(point, carried);
  }

  Values finishPoint(IterationPoint &point, ArrayRef<Value> carried) {
    Values next;
    for (Reduction &reduction : reductions)
      next.append(reduction.update(point, takeCarried(carried, reduction)));
    emitBody(point);
    return next;
  }

  static ArrayRef<Value> takeCarried(ArrayRef<Value> &all, const Reduction &reduction) {
    ArrayRef<Value> own = all.take_front(reduction.getNumCarried());
    all = all.drop_front(own.size());
    return own;
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  const Nest &nest;
  function_ref<void(IterationPoint &)> emitBody;
  NestBody body;
  int axis;
  int64_t width, lanes;
  /// Set if the edges of a row are plain (see `chooseEdgeLanes`).
  std::optional<int64_t> edgeLanes;
  SmallVector<Reduction, 1> reductions;
  std::optional<Lines> lines;
  bool isHeld;
  Cutoffs cutoffs;
  bool endsInsideAtCutoffs = false;
  /// The comparisons that hold throughout the space, and whether the inside zone lies within that.
  SmallVector<TileRef> guards;
  bool endsInsideAtGuards = false;
  /// For each of the nest's prefetches.
  SmallVector<PrefetchDistance, 2> distances;
  std::optional<PrefetchDistance> storeDistance;
  /// In the current row, vectors begin a multiple of `lanes` from here.
  Value origin;
  /// Where its last vector ends.
  Value rowEnd;
  std::optional<Bands> bands;
  /// Where the current one ends.
  Value bandEnd;
};

} // namespace

void Nest::emit(ProgramEmitter &program, function_ref<void(IterationPoint &)> body) const {
  if (!space.shape.empty())
    return NestEmitter(program, *this, body).emit();
  IterationPoint scalar(program);
  body(scalar);
}

/// The most lanes that are adjacent in a buffer for a tile of `shape`.
static int64_t getMaxLanes(const TileBuffer &buffer, ArrayRef<int64_t> shape) {
  return std::min(buffer.format.axes[getVectorAxis(shape)].block, Nest::kMaxLanes);
}

/// How much of each row of a nest's tiles is needed by ops other than its own reductions.
static Value findEndOfFills(ProgramEmitter &program, const ScheduleStep &step,
                            ArrayRef<int64_t> shape) {
  int axis = getVectorAxis(shape);
  Value end = program.code.index(0);
  for (Value tile : step.fills) {
    for (Operation *user : tile.getUsers()) {
      if (llvm::is_contained(step.reductions, user))
        continue;
      bool isPlain = isElementwise(user) && user->getNumResults() == 1;
      Value limit = isPlain ? program.plan.padding.get(user->getResult(0))[axis] : Value();
      if (!limit || !program.findScalar(limit))
        return {};
      end = program.code.max(end, program.getIndex(limit));
    }
  }
  return end;
}

void emitNest(ProgramEmitter &program, const ScheduleStep &step) {
  Value sample = step.fills.empty() ? ReduceOp(step.reductions[0]).getSources()[0] : step.fills[0];
  ArrayRef<int64_t> shape = getShape(sample.getType());
  Limits limits = program.plan.padding.get(sample);
  int64_t maxLanes = Nest::kMaxLanes;
  bool areRowMajor = true;
  for (Value tile : step.fills) {
    areRowMajor &= program.getBuffer(tile).format == TileFormat::rowMajor(tile.getType());
    meet(limits, program.plan.padding.get(tile));
    maxLanes = std::min(maxLanes, getMaxLanes(program.getBuffer(tile), shape));
  }
  for (ReduceOp reduce : step.reductions)
    meet(limits, program.plan.padding.get(reduce.getSources()[0]));

  Nest nest{.space = IterationSpace(program, shape, limits),
            .defines = Values(ArrayRef(step.fills)),
            .reductions = step.reductions,
            .prefetches = program.plan.prefetches.get(step.op),
            .maxLanes = maxLanes,
            .allowsRuns = areRowMajor,
            .endOfFills = findEndOfFills(program, step, shape)};
  // All reads come before these writes, so a tile may take the place of one that the nest reads.
  nest.emit(program, [&](IterationPoint &point) {
    for (Value tile : step.fills)
      point.write(program.getBuffer(tile), tile);
  });
}

void emitFill(ProgramEmitter &program, const TileBuffer &buffer, Value tile,
              const IterationSpace &space, const FillOptions &options) {
  if (const TileBuffer *own = program.findBuffer(tile); own && *own == buffer)
    return;
  if (options.prefetches.empty() && hasSeparableLoad(program, tile))
    return emitSeparableFill(program, buffer, tile, space, options.origin);
  Nest nest{.space = space,
            .inputs = {tile},
            .prefetches = options.prefetches,
            .maxLanes = getMaxLanes(buffer, space.shape)};
  nest.emit(program, [&](IterationPoint &point) { point.write(buffer, tile, options.origin); });
}

} // namespace ridge::cpu
