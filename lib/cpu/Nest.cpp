#include "lib/cpu/Nest.h"

#include "lib/cpu/Elementwise.h"
#include "lib/cpu/GlobalAccess.h"
#include "lib/cpu/Lookahead.h"
#include "lib/cpu/Reduction.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// A light body takes four registers' worth at a time, which hides the latency of a reduction and
/// the cost of the loop. A heavier one has enough parallel work, and would run out of registers.
static constexpr int kMaxCostForFourVectors = 10, kMaxCostForTwoVectors = 48;

Box::Box(Program &program, ArrayRef<int64_t> shape, const Limits &limits) : shape(shape) {
  for (auto [axis, size] : llvm::enumerate(shape)) {
    bool isLimited = !limits.empty() && limits[axis];
    begin.push_back(program.code.index(0));
    end.push_back(isLimited ? program.getIndex(limits[axis]) : program.code.index(size));
  }
}

Box Box::of(Program &program, Value tile) {
  return Box(program, getShape(tile.getType()), program.demand.get(tile));
}

void Box::forEach(Code &code, ArrayRef<int64_t> steps,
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
  NestEmitter(Program &program, const Nest &nest, function_ref<void(Point &)> body)
      : program(program), code(program.code), nest(nest), body(body),
        axis(getVectorAxis(nest.box.shape)), width(nest.box.shape[axis]) {
    Values roots = nest.defines;
    llvm::append_range(roots, llvm::make_filter_range(nest.inputs, [](Value v) { return !!v; }));
    for (ReduceOp reduce : nest.reductions)
      llvm::append_range(roots, reduce.getSources());
    expression = program.fusion.collect(roots, nest.defines);
    lanes = chooseLanes(roots);
    for (ReduceOp reduce : nest.reductions)
      reductions.emplace_back(program, reduce, lanes);
    for (PrefetchPlan::Prefetch prefetch : nest.prefetches)
      distances.push_back(getPrefetchDistance(program, prefetch));
  }

  void emit() {
    SmallVector<int64_t> steps(nest.box.shape.size(), 1);
    steps[axis] = 0;
    nest.box.forEach(code, steps, [&](const Values &index) { emitRow(index); });
  }

private:
  /// A zone lasts until `end`, from wherever the one before it ended.
  struct Stretch {
    Zone zone;
    Value end;
  };

  int64_t chooseLanes(ArrayRef<Value> roots) {
    auto needsScalars = [](ReduceOp reduce) { return !isElementwise(reduce.getCombiner()); };
    auto isVolatile = [](const TileRef &tile) {
      return tile.value.getDefiningOp<LoadOp>().getIsVolatile();
    };
    if (llvm::any_of(nest.reductions, needsScalars) || llvm::any_of(expression.loads, isVolatile))
      return 1;

    if (StoreOp store = nest.store; nest.isStreaming)
      return kCacheLineBytes / getElementBytes(store.getValue().getType());

    unsigned bytes = 4;
    for (Value root : llvm::make_filter_range(roots, isTile))
      bytes = std::max(bytes, getElementBytes(root.getType()));
    int cost = expression.cost;
    for (ReduceOp reduce : nest.reductions)
      cost += reduce.getCombiner().front().getOperations().size() - 1;
    int vectors = nest.isCompact || cost > kMaxCostForTwoVectors ? 1
                  : cost > kMaxCostForFourVectors                ? 2
                                                                 : 4;
    int64_t native = program.machine.lanes(bytes);
    int64_t chosen = std::min({vectors * native, width, nest.maxLanes});
    // A vector that spans several runs of adjacent elements would have to be gathered.
    forEachAccess([&](Operation *op, const TileRef &) {
      Access access = *Access::of(op);
      int64_t run = program.facts.getRuns(access, getVectorAxis(access.shape())).contiguous;
      if (run >= native / 2)
        chosen = std::min(chosen, run);
    });
    return chosen;
  }

  void forEachAccess(function_ref<void(Operation *, const TileRef &)> visit) {
    for (const TileRef &load : expression.loads)
      visit(load.value.getDefiningOp(), load);
    if (StoreOp store = nest.store)
      visit(store, TileRef::of(store.getValue()));
  }

  /// These give the nearest place where a vector begins.
  Value roundDown(Value position) {
    return code.add(code.roundDown(code.sub(position, origin), lanes), origin);
  }
  Value roundUp(Value position) { return roundDown(code.add(position, lanes - 1)); }

  /// Returns a position at which a line of the store's destination begins, in the given row.
  Value beginStreamedRow(Values index) {
    auto locate = [&](Value position) {
      index[axis] = position;
      Point point(program, index, axis);
      return GlobalAccess(point, nest.store).getPointer();
    };
    auto getBytesToBoundary = [&](Value pointer) {
      return code.bitAnd(code.sub(0, code.toAddress(pointer)), kCacheLineBytes - 1);
    };
    // A partial last line takes an ordinary store, whose miss would hold up all later stores.
    Value end = locate(nest.box.end[axis]);
    code.when(code.less(0, getBytesToBoundary(end)), [&] { code.prefetch(end, 1); });
    return code.shiftRight(getBytesToBoundary(locate(code.index(0))),
                           llvm::Log2_64(kCacheLineBytes / lanes));
  }

  SmallVector<Stretch> cutIntoZones(Point &row, Value begin, Value end) {
    SmallVector<Span> spans;
    forEachAccess([&](Operation *op, const TileRef &tile) {
      if (GlobalAccess access(row, op, tile.loops); access.hasBounds())
        spans.push_back(access.getSpan());
    });
    if (spans.empty())
      return {{Zone::Inside, end}};
    if (nest.isCompact || !program.isEnabled("zones") ||
        (lanes == width && program.machine.hasAvx512()))
      return {{Zone::Edge, end}};

    Value lastBegin = spans[0].begin, firstEnd = spans[0].end, lastEnd = spans[0].end;
    for (const Span &span : llvm::drop_begin(spans)) {
      lastBegin = code.max(lastBegin, span.begin);
      firstEnd = code.min(firstEnd, span.end);
      lastEnd = code.max(lastEnd, span.end);
    }
    SmallVector<Stretch> stretches;
    auto addStretch = [&](Zone zone, Value until) {
      begin = code.max(begin, code.min(until, end));
      stretches.push_back({zone, begin});
    };
    if (!isZeroInteger(lastBegin) || nest.isStreaming)
      addStretch(Zone::Edge, roundUp(lastBegin));
    addStretch(Zone::Inside, roundDown(firstEnd));
    // A store's box ends where its bounds do.
    addStretch(Zone::Edge, nest.store ? end : roundUp(lastEnd));
    if (!nest.store)
      stretches.push_back({Zone::Outside, end});
    return stretches;
  }

  void emitRow(const Values &index) {
    Point row(program, index, axis, lanes);
    row.isStreaming = nest.isStreaming;
    origin = nest.isStreaming ? beginStreamedRow(index) : code.index(0);
    // LLVM cannot tell that the loop's writes to the arena leave these alone.
    for (const TileRef &tile : expression.stored)
      if (!tile.dependsOn(axis) && !tile.dependsOn(TileRef::kComputed))
        row.evaluate(tile);

    Values carried;
    for (Reduction &reduction : reductions)
      carried.append(reduction.begin());
    Value position = roundDown(nest.box.begin[axis]);
    for (Stretch stretch : cutIntoZones(row, position, roundUp(nest.box.end[axis]))) {
      carried =
          code.loop(position, stretch.end, lanes, carried, [&](Value at, const Values &sofar) {
            Point point = row;
            point.index[axis] = at;
            point.zone = stretch.zone;
            return emitPoint(point, sofar);
          });
      position = stretch.end;
    }
    ArrayRef<Value> left = carried;
    for (Reduction &reduction : reductions)
      reduction.finish(index, takeCarried(left, reduction));
  }

  Values emitPoint(Point &point, ArrayRef<Value> carried) {
    for (auto [prefetch, distance] : llvm::zip_equal(nest.prefetches, distances))
      if (distance && point.zone != Zone::Outside)
        GlobalAccess(point, prefetch.load).prefetch(distance, prefetch.isInLaterPass ? 2 : 1);
    for (Value tile : nest.defines)
      point.compute(tile);
    Values next;
    for (Reduction &reduction : reductions)
      next.append(reduction.update(point, takeCarried(carried, reduction)));
    body(point);
    return next;
  }

  static ArrayRef<Value> takeCarried(ArrayRef<Value> &all, const Reduction &reduction) {
    ArrayRef<Value> own = all.take_front(reduction.getNumCarried());
    all = all.drop_front(own.size());
    return own;
  }

  Program &program;
  Code &code;
  const Nest &nest;
  function_ref<void(Point &)> body;
  int axis;
  int64_t width, lanes;
  Expression expression;
  SmallVector<Reduction, 1> reductions;
  /// For each of the nest's prefetches.
  Values distances;
  /// In the current row, vectors begin a multiple of `lanes` from here.
  Value origin;
};

} // namespace

void Nest::emit(Program &program, function_ref<void(Point &)> body) const {
  if (!box.shape.empty())
    return NestEmitter(program, *this, body).emit();
  Point scalar(program);
  body(scalar);
}

/// The most lanes that are adjacent in a buffer for a tile of `shape`.
static int64_t getMaxLanes(const TileBuffer &buffer, ArrayRef<int64_t> shape) {
  return std::min(buffer.format.axes[getVectorAxis(shape)].block, Nest::kMaxLanes);
}

void emitNest(Program &program, const Step &step) {
  Value sample = step.fills.empty() ? ReduceOp(step.reductions[0]).getSources()[0] : step.fills[0];
  ArrayRef<int64_t> shape = getShape(sample.getType());
  Limits limits = program.demand.get(sample);
  int64_t maxLanes = Nest::kMaxLanes;
  for (Value tile : step.fills) {
    meet(limits, program.demand.get(tile));
    maxLanes = std::min(maxLanes, getMaxLanes(program.getBuffer(tile), shape));
  }
  for (ReduceOp reduce : step.reductions)
    meet(limits, program.demand.get(reduce.getSources()[0]));

  Nest nest{.box = Box(program, shape, limits),
            .defines = Values(ArrayRef(step.fills)),
            .reductions = step.reductions,
            .prefetches = program.prefetches.get(step.op),
            .maxLanes = maxLanes};
  // All reads come before these writes, so a tile may take the place of one that the nest reads.
  nest.emit(program, [&](Point &point) {
    for (Value tile : step.fills)
      point.write(program.getBuffer(tile), tile);
  });
}

void emitFill(Program &program, const TileBuffer &buffer, Value tile, const Box &box) {
  if (const TileBuffer *own = program.findBuffer(tile); own && *own == buffer)
    return;
  Nest nest{.box = box, .inputs = {tile}, .maxLanes = getMaxLanes(buffer, box.shape)};
  nest.emit(program, [&](Point &point) { point.write(buffer, tile); });
}

} // namespace ridge::cpu
