#include "lib/cpu/dots/DotOperands.h"

#include "lib/cpu/dots/KeptOperand.h"
#include "lib/cpu/dots/OperandReader.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/PrefetchDistance.h"
#include "lib/cpu/lowering/Rearrange.h"
#include "lib/cpu/lowering/SeparableLoad.h"
#include "lib/cpu/planning/JoinLimit.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

/// The addresses of so many rows of a left operand are computed as one vector.
static constexpr int64_t kRowsLocatedTogether = 8;
/// With more rows, packing is too small a part of a dot to be worth hiding.
static constexpr int64_t kMaxRowsForLatePacking = 256;

/// From where on, along `axis`, an operand is certainly zero.
static Value getNonZeroEnd(ProgramEmitter &program, Value operand, int axis) {
  int64_t size = getShape(operand.getType())[axis];
  LoadOp load = findSourceLoad(operand, axis);
  if (!load || !program.isEnabled("skip-padding") || !Access::of(load)->isView() ||
      (load.getOther() && !isZeroTile(load.getOther())))
    return program.code.index(size);
  return program.getIndex(Access::of(load)->upper[axis]);
}

DotExtent::DotExtent(ProgramEmitter &program, DotOp dot)
    : dot(dot), blocking(dot, program.machine), space(IterationSpace::of(program, dot)),
      rowAxis(space.shape.size() - 2), columnAxis(rowAxis + 1) {
  Value lhsEnd = getNonZeroEnd(program, dot.getLhs(), columnAxis);
  Value rhsEnd = getNonZeroEnd(program, dot.getRhs(), rowAxis);
  depth = program.code.roundUp(program.code.max(lhsEnd, rhsEnd), blocking.productsPerStep);
}

/// An i1: whether `load` is not null and its bounds mask no element below `ends`.
static Value coversAll(ProgramEmitter &program, LoadOp load, const Values &ends) {
  VectorBuilder &code = program.code;
  if (!load)
    return code.boolean(false);
  Access access = *Access::of(load);
  Value covers = code.boolean(true);
  for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
    if (access.hasLowerBound(axis))
      covers = code.bitAnd(covers, code.equal(program.getIndex(lower), 0));
    if (access.hasUpperBound(axis))
      covers = code.bitAnd(covers, code.atMost(ends[axis], program.getIndex(upper)));
  }
  return covers;
}

/// The load behind an operand, if it runs as often as the dot and only its base moves.
static LoadOp findLoadToPrefetch(ProgramEmitter &program, DotOp dot, Value operand, int &axis) {
  LoadOp load = findSourceLoad(operand, axis);
  if (!load || !Access::of(load)->isView() || load->getBlock() != dot->getBlock() ||
      !program.isEnabled("prefetch"))
    return {};
  Value offsets = Access::of(load)->offsets;
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  return !offsets || (loop && loop.isDefinedOutsideOfLoop(offsets)) ? load : LoadOp();
}

/// How many chunks the micro-kernels run for `rows` rows of the result, over all of N and K.
static int64_t countChunks(DotOp dot, const DotBlocking &blocking, int64_t rows) {
  return llvm::divideCeil(rows, blocking.rows) * (dot.getN() / blocking.columns()) *
         (dot.getK() / blocking.productsPerStep / blocking.stepsPerChunk);
}

static bool isPackedAlready(ProgramEmitter &program, const DotBlocking::PackedOperand &operand) {
  const TileBuffer *own = program.findBuffer(operand.tile);
  return own && own->format == operand.format;
}

/// `tile`, if it is a load of a matrix with contiguous rows that packing only copies. Else null.
static LoadOp findPlainLoad(ProgramEmitter &program, const DotExtent &extent, Value tile) {
  auto load = tile.getDefiningOp<LoadOp>();
  if (!load || extent.rowAxis > 0 || program.findBuffer(load) ||
      getElementTypeOrSelf(load.getType()) != extent.blocking.sumType)
    return {};
  Access access = *Access::of(load);
  return access.constantStride(1) == 1 && !access.offsets && !access.mask ? load : LoadOp();
}

/// Packs the part `needed` of a tile whose rows lie along K. Each element of `steps` takes the
/// factors of a column in one step, and its columns begin with the first that is needed.
static void packSteps(ProgramEmitter &program, const DotExtent &extent, Value tile,
                      const TileBuffer &steps, const IterationSpace &needed, int64_t fields = 1) {
  VectorBuilder &code = program.code;
  const DotBlocking &blocking = extent.blocking;
  int rowAxis = extent.rowAxis;
  int64_t products = blocking.productsPerStep;
  Values origin(needed.shape.size(), code.index(0));
  Value left = origin.back() = needed.begin.back();
  if (products == 1 && fields == 1)
    return emitFill(program, steps, tile, needed, {.origin = origin});

  Arena::Borrowing borrowing(program.arena);
  llvm::SaveAndRestore restoresStaged(program.staged);
  if (fields == 1 && hasSeparableLoad(program, tile)) {
    Type element = getElementTypeOrSelf(tile);
    TileBuffer rows =
        program.arena.borrow(TileFormat::spacedRows(element, needed.shape[0], needed.shape[1]));
    emitFill(program, rows, tile, needed);
    program.staged[tile] = rows;
  }

  int64_t lanes = limitToRuns(program, tile, steps.format.axes.back().block, blocking.lanes);
  SmallVector<int64_t> heights(needed.shape.size(), 1);
  heights[rowAxis] = std::max(products, fields);
  heights.back() = 0;
  needed.forEach(code, heights, [&](Values first) {
    first.back() = left;
    Rows rows{tile, first, code.add(first[rowAxis], heights[rowAxis]), needed.end.back()};
    rows.forEachVector(program, lanes, {}, [&](Value column, Zone zone, const Values &) {
      int64_t count = zone == Zone::Inside ? heights[rowAxis] : products;
      code.forEach(0, heights[rowAxis], count, [&](Value offset) {
        IterationPoint point(program, first, extent.columnAxis, lanes, zone);
        point.index[rowAxis] =
            count == heights[rowAxis] ? first[rowAxis] : code.add(first[rowAxis], offset);
        point.index.back() = column;
        auto write = [&](int64_t number, Value step) {
          Values index = point.index;
          index[rowAxis] =
              code.add(code.shiftRight(index[rowAxis], llvm::Log2_64(products)), number);
          index.back() = code.sub(column, left);
          program.arena.write(steps, index, step);
        };
        readSteps(point, blocking, fields, count, write, tile);
      });
      return Values();
    });
  });
}

//===----------------------------------------------------------------------===//
// RightOperand
//===----------------------------------------------------------------------===//

/// The right operand, if it is a load that micro-kernels could read in place but do not. Else null.
static LoadOp findLoadForBand(ProgramEmitter &program, const DotExtent &extent) {
  return program.isEnabled("rhs-in-place") && !extent.blocking.prefersRhsInPlace
             ? findPlainLoad(program, extent, extent.blocking.rhs.tile)
             : LoadOp();
}

RightOperand::RightOperand(ProgramEmitter &program, const DotExtent &extent)
    : program(program), code(program.code), extent(extent), blocking(extent.blocking) {
  load = program.plan.fastPaths.getRhsInPlace(extent.dot);

  IterationSpace needed = extent.space;
  needed.shape.assign(getShape(blocking.rhs.tile.getType()));
  needed.end[extent.rowAxis] = extent.depth;
  Values read = needed.end;
  read.back() = code.roundUp(read.back(), blocking.lanes);
  isInPlace = coversAll(program, load, read);
  isKept = code.boolean(false);
  if (const KeptOperand *kept = program.plan.fastPaths.getKeptOperand(extent.dot)) {
    Slot slot = findSlot(program, *kept, blocking.rhs.format, needed.end);
    packed = slot.buffer;
    isKept = slot.isFilled;
  } else {
    bool isReady = blocking.productsPerStep == 1 && isPackedAlready(program, blocking.rhs);
    packed =
        isReady ? program.getBuffer(blocking.rhs.tile) : program.arena.borrow(blocking.rhs.format);
  }
  isLate = coversAll(program, findLoadForBand(program, extent), read);
  Value rows = extent.space.end[extent.rowAxis];
  for (Value condition : {code.bitNot(isKept), code.atMost(blocking.rows, rows),
                          code.atMost(rows, kMaxRowsForLatePacking)})
    isLate = code.bitAnd(condition, isLate);
  code.when(code.bitNot(code.bitOr(code.bitOr(isInPlace, isKept), isLate)), [&] { pack(needed); });
}

Values RightOperand::locateInMemory(LoadOp source, const Values &matrix) {
  IterationPoint point(program, matrix, extent.columnAxis);
  return {GlobalAccess(point, source).getPointer(),
          program.getScalar(Access::of(source)->strides[extent.rowAxis]),
          code.index(blocking.columns())};
}

MicroKernel RightOperand::packInBand(MicroKernel kernel) {
  Values place = locateInMemory(findLoadForBand(program, extent), Values(2, code.index(0)));
  kernel.packedRhs = kernel.rhs;
  kernel.rhs = place[0];
  kernel.rhsStep = place[1];
  kernel.rhsPanelStride = place[2];
  return kernel;
}

void RightOperand::pack(const IterationSpace &needed) {
  Value tile = blocking.rhs.tile;
  // The same bytes, with the factors of a column in one step as one element.
  TileBuffer steps = packed;
  SmallVector<int64_t, 4> shape = needed.shape;
  shape[extent.rowAxis] /= blocking.productsPerStep;
  steps.format = TileFormat::panels(blocking.sumType, shape, blocking.columns());
  if (blocking.isRhsTransposed)
    return emitTransposition(program, tile.getDefiningOp<PermuteOp>(), steps, needed,
                             blocking.rhs.format.element,
                             [&](const TileBuffer &rows, const IterationSpace &strip) {
                               return unpackStrip(program, extent.dot, rows, strip);
                             });
  packSteps(program, extent, tile, steps, needed, program.plan.fastPaths.getFields(extent.dot));
}

/// Computes what each column's sums start from, to cancel the bias of `DotBlocking::biasesLhs`: the
/// negated result for a left operand of zeros.
Value RightOperand::computeColumnBiases(Value panels) {
  DotOp dot = extent.dot;
  Type element = code.getI32Type();
  Value zero = code.splat(code.constant(element, 0), blocking.lanes);
  TileBuffer biases = program.arena.borrow(TileFormat::rowMajor(element, dot.getN()));
  code.forEach(0, extent.space.end[extent.columnAxis], blocking.columns(), [&](Value column) {
    Value panel =
        code.advance(panels, element, code.mul(column, dot.getK() / blocking.productsPerStep));
    Value end = code.mul(extent.depth, blocking.columns());
    Values totals =
        code.loop(0, code.div(end, blocking.productsPerStep), blocking.columns(),
                  Values(blocking.vectors, zero), [&](Value start, Values sums) {
                    for (auto [vector, sum] : llvm::enumerate(sums)) {
                      Value pointer =
                          code.advance(panel, element, code.add(start, vector * blocking.lanes));
                      sum = multiplyAdd(code, blocking, biasBytes(code, zero),
                                        code.load(pointer, element, blocking.lanes), sum);
                    }
                    return sums;
                  });
    for (auto [vector, total] : llvm::enumerate(totals))
      program.arena.write(biases, code.add(column, vector * blocking.lanes), code.sub(0, total));
  });
  return program.arena.getPointer(biases);
}

void RightOperand::select(MicroKernel &kernel, const Values &matrix) {
  DotOp dot = extent.dot;
  auto inMemory = [&] { return locateInMemory(load, matrix); };
  auto inArena = [&] {
    return Values{program.arena.getPointer(packed, matrix), code.index(blocking.columns()),
                  code.index(blocking.columns() * dot.getK() / blocking.productsPerStep)};
  };
  Values place = code.branch(isInPlace, inMemory, inArena);
  kernel.rhs = place[0];
  kernel.rhsStep = place[1];
  kernel.rhsPanelStride = place[2];
  if (blocking.biasesLhs())
    kernel.columnBiases = computeColumnBiases(kernel.rhs);
}

void RightOperand::prefetchNextTile(MicroKernel &kernel) {
  DotOp dot = extent.dot;
  int axis = 0;
  LoadOp source = findLoadToPrefetch(program, dot, dot.getRhs(), axis);
  Value distance = source ? getDistanceToNextTile(program, source) : Value();
  if (!distance)
    return;
  std::optional<JoinLimit> limit = JoinLimit::of(program.plan, dot);
  int64_t shortfall = limit ? limit->shortfall : 1;
  SmallVector<int64_t> shape(getShape(source.getType()));
  shape.back() /= shortfall;
  std::optional<TilePrefetcher> prefetcher =
      TilePrefetcher::of(program, source, Values(shape.size(), code.index(0)), shape, distance,
                         std::max<int64_t>(countChunks(dot, blocking, dot.getM()) / shortfall, 1));
  if (!prefetcher)
    return;
  // After a tile that was kept, so most likely are the others of this program.
  if (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp()))
    prefetcher->rows = code.select(code.bitAnd(code.bitNot(isLastIteration(program, loop)), isKept),
                                   0, prefetcher->rows);
  prefetcher->finishWithin(code, kernel.countChunks(code, extent.space.end[extent.rowAxis]));
  kernel.prefetchers.push_back(*prefetcher);
}

//===----------------------------------------------------------------------===//
// LeftOperand
//===----------------------------------------------------------------------===//

template <typename Index>
Index LeftOperand::orient(Index index) const {
  if (blocking.isLhsTransposed)
    std::swap(index[extent.rowAxis], index[extent.columnAxis]);
  return index;
}

LeftOperand::LeftOperand(ProgramEmitter &program, const DotExtent &extent)
    : program(program), code(program.code), extent(extent), blocking(extent.blocking) {
  DotOp dot = extent.dot;
  bool isPacked = (blocking.productsPerStep == 1 || !blocking.isLhsTransposed) &&
                  isPackedAlready(program, blocking.lhs);
  stripRows = isPacked ? dot.getM() : blocking.stripRows;
  strip =
      isPacked ? program.getBuffer(blocking.lhs.tile) : program.arena.borrow(blocking.stripFormat);
  if (blocking.isLhsTransposed && stripRows < dot.getM() && program.isEnabled("prefetch"))
    copied = findPlainLoad(program, extent, blocking.lhs.tile);
  // The strips then take turns in two buffers.
  if (copied)
    program.arena.borrow(blocking.stripFormat);
  table = program.arena.borrow(TileFormat::rowMajor(
      code.getI64Type(), llvm::alignTo(stripRows + blocking.rows + 1, kRowsLocatedTogether)));

  load = program.plan.fastPaths.getLhsInPlace(dot);
  Values read = extent.space.end;
  piece = load ? getRowPiece(load, program.plan.facts) : dot.getK();
  read.back() = isInPieces() ? code.roundUp(extent.depth, piece) : extent.depth;
  isInPlace = coversAll(program, load, read);
  if (!load || !load.getMask())
    return;
  TileBuffer row = program.arena.borrow(TileFormat::rowMajor(strip.format.element, dot.getK()));
  Nest{.space = IterationSpace(program, dot.getK())}.emit(program, [&](IterationPoint &point) {
    Value zero = code.constant(program.arena.getStoredType(row), 0);
    program.arena.write(row, point.index, code.splat(zero, point.lanes));
  });
  zeros = program.arena.getPointer(row);
}

bool LeftOperand::canLocateRowsTogether() const {
  Access access = *Access::of(load);
  Values roots{access.isView() ? access.offsets : access.base, access.mask};
  llvm::erase(roots, Value());
  return !roots.empty() && stripRows >= kRowsLocatedTogether &&
         program.plan.fusion.collect(roots).readsOnlyLines(extent.rowAxis, extent.columnAxis);
}

void LeftOperand::locateRows(const Values &first, Value end) {
  int64_t lanes = canLocateRowsTogether() ? kRowsLocatedTogether : 1;
  fillTable(first, end, extent.space.end[extent.rowAxis], lanes, [&](IterationPoint &point) {
    Value rows = GlobalAccess(point, load).getAddresses();
    return zeros ? code.select(point.evaluate(load.getMask()), rows, code.toAddress(zeros)) : rows;
  });
}

void LeftOperand::copyPieces(const Values &first, Value end) {
  Arena &arena = program.arena;
  int64_t lanes = std::min(piece, Nest::kMaxLanes);
  code.forEach(0, extent.depth, lanes, [&](Value column) {
    Values index = first;
    index.back() = column;
    locateRows(index, end);
    code.forEach(0, code.sub(end, first[extent.rowAxis]), 1, [&](Value row) {
      index[extent.rowAxis] = row;
      Value source = code.toPointer(arena.read(table, row, 1));
      arena.write(strip, index, code.load(source, arena.getStoredType(strip), lanes));
    });
  });
}

Value LeftOperand::countCopiedLines(Value top) {
  int64_t perLine = strip.format.axes.back().block;
  Value end = code.roundUp(code.min(code.add(top, stripRows), extent.space.end[0]), perLine);
  Value isCopied = code.bitAnd(code.less(0, top), coversAll(program, copied, {extent.depth, end}));
  return code.select(isCopied, code.div(code.sub(end, top), perLine), 0);
}

TileBuffer LeftOperand::locateCopiedStrip(Value top) {
  TileBuffer own = strip;
  own.shift = code.mul(code.bitAnd(code.div(top, stripRows), 1), strip.format.bytes);
  return own;
}

void LeftOperand::beginStrip(const Values &first, Value end) {
  if (copied)
    strip = locateCopiedStrip(first[0]);
  auto pack = [&] {
    IterationSpace needed(program, getShape(blocking.lhs.tile.getType()));
    Values last = llvm::map_to_vector<4>(first, [&](Value start) { return code.add(start, 1); });
    last[extent.rowAxis] = end;
    last[extent.columnAxis] = extent.depth;
    needed.begin = orient(first);
    needed.end = orient(last);
    if (blocking.isLhsTransposed)
      return packSteps(program, extent, blocking.lhs.tile, strip, needed);
    Values origin(first.size(), code.index(0));
    origin[extent.rowAxis] = first[extent.rowAxis];
    emitFill(program, strip, blocking.lhs.tile, needed, {.origin = origin});
  };
  auto inArena = [&] {
    code.when(
        isInPieces() ? isInPlace : code.boolean(false), [&] { copyPieces(first, end); },
        [&] {
          code.when(copied ? code.atMost(countCopiedLines(first[0]), 0) : code.boolean(true), pack);
        });
    fillTable(first, end, end, kRowsLocatedTogether, [&](IterationPoint &point) {
      Values index = point.index;
      index[extent.rowAxis] = code.add(code.sub(index[extent.rowAxis], first[extent.rowAxis]),
                                       code.resize(code.laneNumbers(point.lanes), 64));
      return code.toAddress(program.arena.getPointer(strip, orient(index)));
    });
  };
  code.when(
      isInPieces() ? code.boolean(false) : isInPlace, [&] { locateRows(first, end); }, inArena);
}

/// Writes the address of each row of the strip. The table goes one band past `end`, since
/// micro-kernels prefetch that far; rows from `limit` on repeat the last valid one.
void LeftOperand::fillTable(const Values &first, Value end, Value limit, int64_t lanes,
                            function_ref<Value(IterationPoint &)> locate) {
  Value top = first[extent.rowAxis], last = code.add(end, blocking.rows + 1);
  auto fill = [&](Value from, Value to, int64_t count) {
    code.forEach(from, to, count, [&](Value row) {
      IterationPoint point(program, first, count > 1 ? extent.rowAxis : extent.columnAxis, count);
      point.index[extent.rowAxis] = count > 1 ? row : code.min(row, code.sub(limit, 1));
      program.arena.write(table, code.sub(row, top), code.splat(locate(point), count));
    });
  };
  Value middle = top;
  if (lanes > 1) {
    middle = code.min(code.roundUp(last, lanes), code.roundDown(limit, lanes));
    fill(top, middle, lanes);
  }
  fill(middle, last, 1);
}

Value LeftOperand::getTableEntry(Value row) { return program.arena.getPointer(table, row); }

void LeftOperand::prefetchNextStrip(MicroKernel &kernel, const Values &first) {
  DotOp dot = extent.dot;
  int axis = extent.rowAxis;
  LoadOp source = load ? LoadOp() : findLoadToPrefetch(program, dot, dot.getLhs(), axis);
  if (copied) {
    source = copied;
    axis = 1;
  }
  Value toNextTile = source ? getDistanceToNextTile(program, source) : Value();
  if (!toNextTile && !copied)
    return;
  Value next = code.add(first[extent.rowAxis], stripRows);
  Value isInThisTile = code.less(next, extent.space.end[extent.rowAxis]);
  Values corner(first.size(), code.index(0));
  corner[axis] = code.select(isInThisTile, next, 0);
  SmallVector<int64_t> shape(getShape(source.getType()));
  shape[axis] = stripRows;
  if (std::optional<TilePrefetcher> prefetcher =
          TilePrefetcher::of(program, source, corner, shape,
                             code.select(isInThisTile, 0, toNextTile ? toNextTile : code.index(0)),
                             countChunks(dot, blocking, stripRows))) {
    prefetcher->firstChunk = kernel.chunk;
    if (IterationPoint point(program, corner, 1); copied)
      prefetcher->copy = {.source = GlobalAccess(point, copied).getPointer(),
                          .panels = program.arena.getPointer(locateCopiedStrip(next)),
                          .lines = code.select(isInThisTile, countCopiedLines(next), 0),
                          .panelBytes = dot.getK() * kCacheLineBytes};
    kernel.prefetchers.push_back(*prefetcher);
  }
}

} // namespace ridge::cpu
