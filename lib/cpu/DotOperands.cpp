#include "lib/cpu/DotOperands.h"

#include "lib/cpu/GlobalAccess.h"
#include "lib/cpu/Lookahead.h"

using namespace mlir;

namespace ridge::cpu {

/// From where on, along `axis`, an operand is certainly zero.
static Value getNonZeroEnd(Program &program, Value operand, int axis) {
  int64_t size = getShape(operand.getType())[axis];
  LoadOp load = findSourceLoad(operand, axis);
  if (!load || !program.isEnabled("skip-padding") || !Access::of(load)->isView() ||
      (load.getOther() && !isZeroTile(load.getOther())))
    return program.code.index(size);
  return program.getIndex(Access::of(load)->upper[axis]);
}

DotExtent::DotExtent(Program &program, DotOp dot)
    : dot(dot), plan(dot, program.machine), box(Box::of(program, dot)),
      rowAxis(box.shape.size() - 2), columnAxis(rowAxis + 1) {
  Value lhsEnd = getNonZeroEnd(program, dot.getLhs(), columnAxis);
  Value rhsEnd = getNonZeroEnd(program, dot.getRhs(), rowAxis);
  depth = program.code.roundUp(program.code.max(lhsEnd, rhsEnd), plan.productsPerStep);
}

/// The load of an operand whose rows the micro-kernel can read where they are.
static LoadOp findReadableLoad(Program &program, Value operand, const TileFormat &format) {
  auto load = operand.getDefiningOp<LoadOp>();
  if (!load || program.findBuffer(load) || load.getMask() ||
      getElementTypeOrSelf(load.getType()) != format.element)
    return {};
  ArrayRef<int64_t> shape = getShape(load.getType());
  int64_t run = program.facts.getRuns(*Access::of(load), shape.size() - 1).contiguous;
  return run >= shape.back() ? load : LoadOp();
}

/// Whether there is a load, and its bounds turn off nothing below `ends`.
static Value coversAll(Program &program, LoadOp load, const Values &ends) {
  Code &code = program.code;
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
static LoadOp findLoadToPrefetch(Program &program, DotOp dot, Value operand, int &axis) {
  LoadOp load = findSourceLoad(operand, axis);
  if (!load || !Access::of(load)->isView() || load->getBlock() != dot->getBlock() ||
      !program.isEnabled("prefetch"))
    return {};
  Value offsets = Access::of(load)->offsets;
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  return !offsets || (loop && loop.isDefinedOutsideOfLoop(offsets)) ? load : LoadOp();
}

/// The turns that the micro-kernels take for `rows` rows, of the whole width and depth.
static int64_t countTurns(DotOp dot, const DotPlan &plan, int64_t rows) {
  return llvm::divideCeil(rows, plan.rows) * (dot.getN() / plan.columns()) *
         (dot.getK() / plan.productsPerStep / plan.stepsPerTurn);
}

static bool isPackedAlready(Program &program, const DotPlan::Operand &operand) {
  const TileBuffer *own = program.findBuffer(operand.tile);
  return own && own->format == operand.format;
}

//===----------------------------------------------------------------------===//
// RightOperand
//===----------------------------------------------------------------------===//

RightOperand::RightOperand(Program &program, const DotExtent &extent)
    : program(program), code(program.code), extent(extent), plan(extent.plan),
      packed(isPackedAlready(program, plan.rhs) ? program.getBuffer(plan.rhs.tile)
                                                : program.arena.borrow(plan.rhs.format)) {
  if (plan.prefersRhsInPlace && program.isEnabled("rhs-in-place"))
    load = findReadableLoad(program, plan.rhs.tile, plan.rhs.format);
  if (load && (!Access::of(load)->isView() || Access::of(load)->offsets))
    load = nullptr;

  Box needed = extent.box;
  needed.shape.assign(getShape(plan.rhs.tile.getType()));
  needed.end[extent.rowAxis] = extent.depth;
  Values read = needed.end;
  read.back() = code.roundUp(read.back(), plan.lanes);
  isInPlace = coversAll(program, load, read);
  code.when(code.bitNot(isInPlace), [&] { emitFill(program, packed, plan.rhs.tile, needed); });
  if (plan.productsPerStep > 1)
    interleaveRows();
}

/// In place, unless the packed operand outlives this dot.
void RightOperand::interleaveRows() {
  Arena &arena = program.arena;
  TileBuffer plain = packed;
  if (program.findBuffer(plan.rhs.tile))
    packed = arena.borrow(plain.format);
  Box needed = extent.box;
  needed.end[extent.rowAxis] = extent.depth;
  int64_t group = plan.productsPerStep, columns = plan.columns();
  SmallVector<int64_t> steps(needed.shape.size(), 1);
  steps[extent.rowAxis] = group;
  steps[extent.columnAxis] = columns;
  needed.forEach(code, steps, [&](const Values &index) {
    Value rows = arena.read(plain, index, group * columns);
    arena.write(packed, index, code.shuffle(rows, rows, group * columns, [&](int64_t lane) {
      return lane % group * columns + lane / group;
    }));
  });
}

/// What undoes the bias of the left operand: the negated result for a row of zeros.
Value RightOperand::computeColumnBiases(Value panels) {
  DotOp dot = extent.dot;
  Type element = code.getI32Type();
  Value zero = code.splat(code.constant(element, 0), plan.lanes);
  TileBuffer biases = program.arena.borrow(TileFormat::rowMajor(element, dot.getN()));
  code.forEach(0, extent.box.end[extent.columnAxis], plan.columns(), [&](Value column) {
    Value panel =
        code.advance(panels, element, code.mul(column, dot.getK() / plan.productsPerStep));
    Value end = code.mul(extent.depth, plan.columns());
    Values totals = code.loop(
        0, code.div(end, plan.productsPerStep), plan.columns(), Values(plan.vectors, zero),
        [&](Value start, Values sums) {
          for (auto [vector, sum] : llvm::enumerate(sums)) {
            Value pointer = code.advance(panel, element, code.add(start, vector * plan.lanes));
            sum = multiplyAdd(code, plan, zero, code.load(pointer, element, plan.lanes), sum);
          }
          return sums;
        });
    for (auto [vector, total] : llvm::enumerate(totals))
      program.arena.write(biases, code.add(column, vector * plan.lanes), code.sub(0, total));
  });
  return program.arena.getPointer(biases);
}

void RightOperand::select(MicroKernel &kernel, const Values &matrix) {
  DotOp dot = extent.dot;
  auto inMemory = [&] {
    Point point(program, matrix, extent.columnAxis);
    return Values{GlobalAccess(point, load).getPointer(),
                  program.getScalar(Access::of(load)->strides[extent.rowAxis]),
                  code.index(plan.columns())};
  };
  auto inArena = [&] {
    return Values{program.arena.getPointer(packed, matrix), code.index(plan.columns()),
                  code.index(plan.columns() * dot.getK() / plan.productsPerStep)};
  };
  Values place = code.branch(isInPlace, inMemory, inArena);
  kernel.rhs = place[0];
  kernel.rhsStep = place[1];
  kernel.rhsPanelStride = place[2];
  if (plan.biasesLhs())
    kernel.columnBiases = computeColumnBiases(kernel.rhs);
}

void RightOperand::prefetchNextTile(MicroKernel &kernel) {
  DotOp dot = extent.dot;
  int axis = 0;
  LoadOp source = findLoadToPrefetch(program, dot, dot.getRhs(), axis);
  Value distance = source ? getDistanceToNextTile(program, source) : Value();
  if (!distance)
    return;
  ArrayRef<int64_t> shape = getShape(source.getType());
  std::optional<Stream> stream = Stream::of(program, source, Values(shape.size(), code.index(0)),
                                            shape, distance, countTurns(dot, plan, dot.getM()));
  if (!stream)
    return;
  Value bands = code.div(extent.box.end[extent.rowAxis], plan.rows);
  Value turnsPerBand =
      code.mul(code.div(kernel.width, plan.columns()), code.div(kernel.depth, plan.stepsPerTurn));
  stream->firstTurn =
      code.max(code.sub(code.mul(bands, turnsPerBand), stream->countTurns(code)), 0);
  kernel.streams.push_back(*stream);
}

//===----------------------------------------------------------------------===//
// LeftOperand
//===----------------------------------------------------------------------===//

template <typename Index>
Index LeftOperand::orient(Index index) const {
  if (plan.isLhsTransposed)
    std::swap(index[extent.rowAxis], index[extent.columnAxis]);
  return index;
}

LeftOperand::LeftOperand(Program &program, const DotExtent &extent)
    : program(program), code(program.code), extent(extent), plan(extent.plan) {
  DotOp dot = extent.dot;
  bool isPacked = isPackedAlready(program, plan.lhs);
  stripRows = isPacked ? dot.getM() : plan.stripRows;
  strip = isPacked ? program.getBuffer(plan.lhs.tile) : program.arena.borrow(plan.stripFormat);
  table = program.arena.borrow(TileFormat::rowMajor(code.getI64Type(), stripRows + plan.rows + 1));

  if (program.isEnabled("lhs-in-place"))
    load = findReadableLoad(program, dot.getLhs(), plan.lhs.format);
  Values read = extent.box.end;
  read.back() = extent.depth;
  isInPlace = coversAll(program, load, read);
}

void LeftOperand::beginStrip(const Values &first, Value end) {
  auto inMemory = [&] {
    fillTable(first, end, extent.box.end[extent.rowAxis], [&](const Values &index) {
      Point point(program, index, extent.columnAxis);
      return GlobalAccess(point, load).getPointer();
    });
  };
  auto inArena = [&] {
    Box needed(program, getShape(plan.lhs.tile.getType()));
    Values last = llvm::map_to_vector<4>(first, [&](Value start) { return code.add(start, 1); });
    last[extent.rowAxis] = end;
    last[extent.columnAxis] = extent.depth;
    needed.begin = orient(first);
    needed.end = orient(last);
    Values origin(first.size(), code.index(0));
    origin[extent.rowAxis] = first[extent.rowAxis];
    emitFill(program, strip, plan.lhs.tile, needed, {.origin = orient(origin)});
    fillTable(first, end, end, [&](Values index) {
      index[extent.rowAxis] = code.sub(index[extent.rowAxis], first[extent.rowAxis]);
      return program.arena.getPointer(strip, orient(index));
    });
  };
  code.when(isInPlace, inMemory, inArena);
}

/// Bands read and prefetch rows beyond `end`. From `limit` on, the last row stands in for them.
void LeftOperand::fillTable(const Values &first, Value end, Value limit,
                            function_ref<Value(const Values &)> locate) {
  Values index = first;
  code.forEach(first[extent.rowAxis], code.add(end, plan.rows + 1), 1, [&](Value row) {
    index[extent.rowAxis] = code.min(row, code.sub(limit, 1));
    program.arena.write(table, code.sub(row, first[extent.rowAxis]), code.toAddress(locate(index)));
  });
}

Value LeftOperand::getTableEntry(Value row) { return program.arena.getPointer(table, row); }

void LeftOperand::prefetchNextStrip(MicroKernel &kernel, const Values &first) {
  DotOp dot = extent.dot;
  int axis = extent.rowAxis;
  LoadOp source = load ? LoadOp() : findLoadToPrefetch(program, dot, dot.getLhs(), axis);
  Value toNextTile = source ? getDistanceToNextTile(program, source) : Value();
  if (!toNextTile)
    return;
  Value next = code.add(first[extent.rowAxis], stripRows);
  Value isInThisTile = code.less(next, extent.box.end[extent.rowAxis]);
  Values corner(first.size(), code.index(0));
  corner[axis] = code.select(isInThisTile, next, 0);
  SmallVector<int64_t> shape(getShape(source.getType()));
  shape[axis] = stripRows;
  if (std::optional<Stream> stream =
          Stream::of(program, source, corner, shape, code.select(isInThisTile, 0, toNextTile),
                     countTurns(dot, plan, stripRows))) {
    stream->firstTurn = kernel.turn;
    kernel.streams.push_back(*stream);
  }
}

} // namespace ridge::cpu
