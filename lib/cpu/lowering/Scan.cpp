#include "lib/cpu/lowering/Scan.h"

#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GatheredRows.h"
#include "lib/cpu/lowering/Neighbours.h"
#include "lib/cpu/lowering/Nest.h"

using namespace mlir;

namespace ridge::cpu {

/// Scans the lanes of vectors, doubling the distance at each step.
static Values scanLanes(ProgramEmitter &program, ScanOp scan, Values vectors) {
  VectorBuilder &code = program.code;
  int64_t lanes = getLanes(vectors[0]);
  TypedAttr neutral = findNeutralElement(scan.getCombiner());
  for (int64_t distance = 1; distance < lanes; distance *= 2) {
    auto getEarlier = [&](int64_t lane) {
      int64_t earlier = scan.getReverse() ? lane + distance : lane - distance;
      return earlier >= 0 && earlier < lanes ? earlier : lane;
    };
    if (neutral) {
      Value shifted = code.shuffle(
          vectors[0], code.splat(emitConstant(code, neutral), lanes), lanes,
          [&](int64_t lane) { return getEarlier(lane) == lane ? lanes + lane : getEarlier(lane); });
      vectors = program.combine(scan.getCombiner(), shifted, vectors);
      continue;
    }
    Values shifted;
    for (Value vector : vectors)
      shifted.push_back(code.shuffle(vector, vector, lanes, getEarlier));
    Values combined = program.combine(scan.getCombiner(), shifted, vectors);
    for (auto [vector, update] : llvm::zip_equal(vectors, combined))
      vector = code.shuffle(vector, update, lanes, [&](int64_t lane) {
        return getEarlier(lane) == lane ? lane : lanes + lane;
      });
  }
  return vectors;
}

/// The last lane of each vector, in the order of the scan, in all of its lanes.
static Values spreadLast(VectorBuilder &code, ScanOp scan, const Values &vectors) {
  return llvm::map_to_vector<4>(vectors, [&](Value vector) {
    int64_t lanes = getLanes(vector);
    return code.shuffle(vector, vector, lanes,
                        [&](int64_t) { return scan.getReverse() ? 0 : lanes - 1; });
  });
}

namespace {

/// Where a store will put a tile that follows from a scan. Fetching that during the scan leaves the
/// store little to wait for.
struct Destination {
  static std::optional<Destination> of(ProgramEmitter &program, ScanOp scan) {
    Operation *next = scan;
    while (next && !isa<StoreOp>(next))
      next = next->getNextNode();
    std::optional<Access> access = next ? Access::of(next) : std::nullopt;
    if (!access || !access->isView() || access->offsets || !program.isEnabled("prefetch") ||
        access->shape() != getShape(scan.getResult(0).getType()) ||
        access->constantStride(scan.getAxis()) != 1)
      return std::nullopt;
    VectorBuilder &code = program.code;
    auto getEarly = [&](Value scalar) {
      return recompute(code, scalar, [&](Value leaf) { return program.findScalar(leaf); });
    };
    std::optional<ArrayRange> array = ArrayRange::of(program, access->base);
    Destination found{getEarly(access->base), llvm::map_to_vector<4>(access->strides, getEarly),
                      getLoweredElement(access->type)};
    if (!array || !found.base || llvm::is_contained(found.strides, nullptr))
      return std::nullopt;
    // A larger array is stored past the caches.
    found.isCached = code.bitAnd(code.less(0, array->bytes),
                                 code.less(array->bytes, program.machine.uncachedBytes));
    return found;
  }

  void prefetch(const IterationPoint &point) const {
    VectorBuilder &code = point.code;
    code.when(isCached, [&] {
      Value pointer = code.toPointer(base);
      for (auto [stride, position] : llvm::zip_equal(strides, point.index))
        pointer = code.advance(pointer, element, code.mul(stride, position));
      for (int64_t at = 0; at < point.lanes * getElementBytes(element); at += kCacheLineBytes)
        code.prefetch(code.advance(pointer, code.getI8Type(), at), 1);
    });
  }

  Value base;
  Values strides;
  Type element;
  Value isCached;
};

} // namespace

/// Scans rows forwards while their source is evaluated, so that memory does not idle meanwhile.
static void scanInNest(ProgramEmitter &program, ScanOp scan, const IterationSpace &space,
                       TypedAttr neutral) {
  VectorBuilder &code = program.code;
  Arena &arena = program.arena;
  Arena::Borrowing borrowing(arena);
  Value source = scan.getSources()[0];
  const TileBuffer &result = program.getBuffer(scan.getResult(0));
  int64_t native = program.machine.lanes(std::max(getElementBytes(source.getType()), 4U));
  TileBuffer totals = arena.borrow(TileFormat::rowMajor(neutral.getType(), native));
  auto beginRow = [&](const Values &, function_ref<void()> emitRow) {
    arena.write(totals, {}, code.splat(emitConstant(code, neutral), native));
    emitRow();
  };
  Nest nest{.space = space,
            .inputs = {source},
            .prefetches = program.plan.prefetches.get(scan),
            .maxLanes = std::min(result.format.axes[scan.getAxis()].block, Nest::kMaxLanes),
            .aroundRow = beginRow};
  std::optional<Destination> destination = Destination::of(program, scan);
  nest.emit(program, [&](IterationPoint &point) {
    if (destination)
      destination->prefetch(point);
    int64_t lanes = std::min(point.lanes, native);
    Values total{arena.read(totals, {}, lanes)};
    auto scanPiece = [&](const Values &piece) {
      Values own = scanLanes(program, scan, piece);
      Value running = program.combine(scan.getCombiner(), total, own)[0];
      total = program.combine(scan.getCombiner(), total,
                              lanes == 1 ? own : spreadLast(code, scan, own));
      return running;
    };
    arena.write(result, point.index, code.inPieces(point.evaluateLanes(source), lanes, scanPiece));
    arena.write(totals, {}, total[0]);
  });
}

void emitScan(ProgramEmitter &program, ScanOp scan) {
  VectorBuilder &code = program.code;
  IterationSpace space(program, getShape(scan.getResult(0).getType()));
  if (scan.getNumResults() == 1 && isElementwise(scan.getCombiner()))
    space = IterationSpace::of(program, scan.getResult(0));
  if (scan.getReverse())
    space.end[scan.getAxis()] = code.index(space.shape[scan.getAxis()]);
  // A row of one vector has no total, and is quicker without a nest's zones.
  TypedAttr neutral = findNeutralElement(scan.getCombiner());
  if (neutral && !scan.getReverse() && int(scan.getAxis()) == getVectorAxis(space.shape) &&
      getRowBytes(scan.getResult(0).getType()) > program.machine.lanes(1))
    return scanInNest(program, scan, space, neutral);
  // A source that is stored is read where it is, which may also be the result's place.
  FillOptions options{.prefetches = program.plan.prefetches.get(scan)};
  SmallVector<TileBuffer, 2> sources;
  unsigned bytes = sizeof(float);
  for (auto [source, result] : llvm::zip_equal(scan.getSources(), scan.getResults())) {
    const TileBuffer *own = scan.getNumResults() == 1 ? program.findBuffer(source) : nullptr;
    sources.push_back(program.getBuffer(result));
    if (own && own->format == sources.back().format)
      sources.back() = *own;
    else
      emitFill(program, sources.back(), source, space, std::exchange(options, {}));
    bytes = std::max(bytes, getElementBytes(source.getType()));
  }

  int axis = scan.getAxis(), vectorAxis = getVectorAxis(space.shape);
  SmallVector<int64_t> steps(space.shape.size(), 1);
  if (isElementwise(scan.getCombiner()))
    steps[vectorAxis] = std::min(space.shape[vectorAxis], program.machine.lanes(bytes));
  int64_t lanes = steps[vectorAxis];
  auto results = llvm::map_to_vector<2>(scan.getResults(),
                                        [&](Value result) { return program.getBuffer(result); });
  auto read = [&](ArrayRef<TileBuffer> buffers, const Values &index) {
    return llvm::map_to_vector<4>(buffers, [&](const TileBuffer &buffer) {
      return program.arena.read(buffer, index, lanes);
    });
  };
  auto write = [&](const Values &index, const Values &running) {
    for (auto [buffer, value] : llvm::zip_equal(results, running))
      program.arena.write(buffer, index, value);
  };
  auto locate = [&](Value position) {
    return scan.getReverse() ? code.sub(space.shape[axis] - steps[axis], position) : position;
  };

  if (axis != vectorAxis) {
    return space.forEach(code, steps, [&](Values index) {
      Value isFirst = code.equal(index[axis], 0);
      index[axis] = locate(index[axis]);
      Values own = read(sources, index), earlier = index;
      earlier[axis] = code.add(earlier[axis], scan.getReverse() ? 1 : -1);
      write(index,
            code.branch(
                isFirst, [&] { return own; },
                [&] { return program.combine(scan.getCombiner(), read(results, earlier), own); }));
    });
  }

  // Along a row, the totals fill registers, and each vector waits only for one combination.
  SmallVector<int64_t> rowSteps = steps;
  rowSteps[axis] = 0;
  space.forEach(code, rowSteps, [&](Values index) {
    auto scanAt = [&](Value position) {
      index[axis] = locate(position);
      return scanLanes(program, scan, read(sources, index));
    };
    Values first = scanAt(code.index(0));
    write(index, first);
    code.loop(lanes, space.end[axis], lanes, lanes == 1 ? first : spreadLast(code, scan, first),
              [&](Value position, const Values &totals) {
                Values own = scanAt(position),
                       running = program.combine(scan.getCombiner(), totals, own);
                write(index, running);
                return lanes == 1 ? running
                                  : program.combine(scan.getCombiner(), totals,
                                                    spreadLast(code, scan, own));
              });
  });
}

} // namespace ridge::cpu
