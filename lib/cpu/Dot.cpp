#include "lib/cpu/Dot.h"

#include "lib/cpu/GlobalAccess.h"
#include "lib/cpu/MicroKernel.h"
#include "lib/cpu/Nest.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// A result that is larger does not stay in the second level of cache beside the operands.
static constexpr int64_t kMaxCachedResultBytes = 128 << 10;

static bool isZeroTile(Value tile) {
  return matchPattern(tile, m_AnyZeroFloat()) || matchPattern(tile, m_Zero());
}

/// The load that `tile` merely converts or permutes, if any; `axis` becomes an axis of that load.
static LoadOp findSourceLoad(Value tile, int &axis) {
  Operation *op = tile.getDefiningOp();
  if (auto permute = dyn_cast_if_present<PermuteOp>(op))
    axis = permute.getOrder()[axis];
  if (isa_and_present<PermuteOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(op))
    return findSourceLoad(op->getOperand(0), axis);
  return dyn_cast_if_present<LoadOp>(op);
}

bool isOverwrittenInFirstTrip(Value carried) {
  auto argument = dyn_cast<BlockArgument>(carried);
  auto loop = argument ? dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()) : nullptr;
  if (!loop || loop.getUnsignedCmp() || !isTile(carried) || !carried.hasOneUse() ||
      !isZeroTile(loop.getTiedLoopInit(argument)->get()))
    return false;
  auto dot = dyn_cast<DotOp>(*carried.user_begin());
  return dot && dot.getAccumulator() == carried && dot->getParentOp() == loop;
}

namespace {

class DotEmitter {
public:
  DotEmitter(Program &program, DotOp dot)
      : program(program), code(program.code), arena(program.arena), dot(dot),
        plan(dot, program.machine), result(program.getBuffer(dot)), box(Box::of(program, dot)),
        rowAxis(box.shape.size() - 2), columnAxis(rowAxis + 1),
        depth(code.roundUp(
            code.max(getNonZeroEnd(dot.getLhs(), columnAxis), getNonZeroEnd(dot.getRhs(), rowAxis)),
            plan.productsPerStep)) {}

  void emit() {
    Arena::Scope scope(arena);
    TileBuffer rhs = getBuffer(plan.rhs), lhs = getBuffer(plan.lhs);
    pack(plan.rhs, rhs);
    if (plan.productsPerStep == 2)
      rhs = interleaveRows(rhs);
    LoadOp lhsLoad = findLhsInMemory();
    Value isInPlace = lhsLoad ? isWithinBounds(lhsLoad) : code.boolean(false);
    code.when(code.bitNot(isInPlace), [&] { pack(plan.lhs, lhs); });

    bool prefetches = program.isEnabled("prefetch");
    MicroKernel kernel{
        .dot = dot,
        .plan = plan,
        .overwrites = isAccumulatorZero(),
        .isRagged = !isZeroInteger(code.bitAnd(box.end[columnAxis], plan.columns() - 1)),
        .prefetchesResult = prefetches && result.format.bytes > kMaxCachedResultBytes,
        .prefetchesRows = prefetches && lhsLoad};
    if (prefetches)
      kernel.streams = findStreams(lhsLoad);
    if (!isZeroTile(dot.getAccumulator()))
      emitFill(program, result, dot.getAccumulator(), box);

    TileBuffer table =
        arena.borrow(TileFormat::rowMajor(code.getI64Type(), dot.getM() + 2 * plan.rows));
    SmallVector<int64_t> steps(box.shape.size(), 1);
    steps[rowAxis] = steps[columnAxis] = 0;
    code.when(code.less(0, box.end[rowAxis]), [&] {
      box.forEach(code, steps, [&](Values matrix) {
        matrix[rowAxis] = matrix[columnAxis] = code.index(0);
        code.when(
            isInPlace,
            [&] {
              fillTable(table, matrix, [&](const Values &at) { return locate(lhsLoad, at); });
            },
            [&] { fillTable(table, matrix, [&](const Values &at) { return locate(lhs, at); }); });
        emitBands(kernel, table, arena.getPointer(rhs, matrix), matrix);
      });
    });
  }

private:
  Value isAccumulatorZero() {
    if (!isOverwrittenInFirstTrip(dot.getAccumulator()))
      return code.boolean(isZeroTile(dot.getAccumulator()));
    auto loop = cast<scf::ForOp>(dot->getParentOp());
    return code.equal(program.getScalar(loop.getInductionVar()),
                      program.getScalar(loop.getLowerBound()));
  }

  /// From where on, along `axis`, an operand is certainly zero.
  Value getNonZeroEnd(Value operand, int axis) {
    LoadOp load = findSourceLoad(operand, axis);
    if (!load || !program.isEnabled("skip-padding") || !Access::of(load)->isView() ||
        (load.getOther() && !isZeroTile(load.getOther())))
      return code.index(dot.getK());
    return program.getIndex(Access::of(load)->upper[axis]);
  }

  TileBuffer getBuffer(const DotPlan::Operand &operand) {
    const TileBuffer *own = program.findBuffer(operand.tile);
    return own && own->format == operand.format ? *own : arena.borrow(operand.format);
  }

  void pack(const DotPlan::Operand &operand, const TileBuffer &buffer) {
    bool isLhs = &operand == &plan.lhs;
    Box needed = box;
    needed.shape.assign(getShape(operand.tile.getType()));
    needed.end[isLhs ? columnAxis : rowAxis] = depth;
    if (isLhs && plan.isLhsTransposed)
      std::swap(needed.end[rowAxis], needed.end[columnAxis]);
    emitFill(program, buffer, operand.tile, needed);
  }

  /// In place, unless the packed operand outlives this dot.
  TileBuffer interleaveRows(const TileBuffer &packed) {
    TileBuffer paired = program.findBuffer(plan.rhs.tile) ? arena.borrow(packed.format) : packed;
    Box needed = box;
    needed.end[rowAxis] = depth;
    SmallVector<int64_t> steps(box.shape.size(), 1);
    steps[rowAxis] = 2;
    steps[columnAxis] = plan.columns();
    needed.forEach(code, steps, [&](const Values &index) {
      Value rows = arena.read(packed, index, 2 * plan.columns());
      Value even = code.slice(rows, 0, plan.columns());
      arena.write(paired, index,
                  code.interleave(even, code.slice(rows, plan.columns(), plan.columns())));
    });
    return paired;
  }

  /// The load of a left operand whose rows the micro-kernel can read where they are.
  LoadOp findLhsInMemory() {
    auto load = dot.getLhs().getDefiningOp<LoadOp>();
    if (!load || program.findBuffer(load) || load.getMask() || !program.isEnabled("lhs-in-place") ||
        getElementTypeOrSelf(load.getType()) != plan.lhs.format.element)
      return {};
    return program.facts.getRuns(*Access::of(load), columnAxis).contiguous >= dot.getK() ? load
                                                                                         : LoadOp();
  }

  /// Whether the load's bounds turn off nothing that the dot reads.
  Value isWithinBounds(LoadOp load) {
    Access access = *Access::of(load);
    Value isWithin = code.boolean(true);
    for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
      Value needed = int(axis) == columnAxis ? depth : box.end[axis];
      if (access.hasLowerBound(axis))
        isWithin = code.bitAnd(isWithin, code.equal(program.getIndex(lower), 0));
      if (access.hasUpperBound(axis))
        isWithin = code.bitAnd(isWithin, code.atMost(needed, program.getIndex(upper)));
    }
    return isWithin;
  }

  /// What the next trip of the loop will have to pack.
  SmallVector<Stream, 2> findStreams(LoadOp inPlace) {
    SmallVector<Stream, 2> streams;
    for (Value operand : {dot.getRhs(), dot.getLhs()}) {
      int axis = 0;
      if (LoadOp load = findSourceLoad(operand, axis);
          load && load != inPlace && load->getBlock() == dot->getBlock())
        if (std::optional<Stream> stream = Stream::ofNextTrip(program, load))
          streams.push_back(*stream);
    }
    return streams;
  }

  Value locate(LoadOp load, const Values &index) {
    Point point(program, index, columnAxis);
    return GlobalAccess(point, load).getPointer();
  }

  Value locate(const TileBuffer &packed, Values index) {
    if (plan.isLhsTransposed)
      std::swap(index[rowAxis], index[columnAxis]);
    return arena.getPointer(packed, index);
  }

  /// The last row repeats, for the bands that reach beyond it.
  void fillTable(const TileBuffer &table, Values index,
                 function_ref<Value(const Values &)> getPointer) {
    Value rows = box.end[rowAxis];
    code.forEach(0, code.add(rows, 2 * plan.rows), 1, [&](Value row) {
      index[rowAxis] = code.min(row, code.sub(rows, 1));
      arena.write(table, row, code.toAddress(getPointer(index)));
    });
  }

  /// Full bands, then one of four rows and one of two as far as rows are left.
  void emitBands(const MicroKernel &kernel, const TileBuffer &table, Value rhs, Values index) {
    Value end = code.roundUp(box.end[rowAxis], std::min<int64_t>(plan.rows, 2));
    Value begin = code.index(0);
    Values cursor{begin};
    for (int64_t rows = plan.rows; rows == plan.rows || rows >= 2;
         rows = llvm::bit_ceil(uint64_t(rows)) / 2) {
      Value next = code.add(begin, code.mul(code.div(code.sub(end, begin), rows), rows));
      cursor = code.loop(begin, next, rows, cursor, [&](Value row, const Values &carried) {
        index[rowAxis] = row;
        return Values{kernel.emitCall(code, rows,
                                      {arena.getPointer(table, row), rhs,
                                       arena.getPointer(result, index), box.end[columnAxis],
                                       code.div(depth, plan.productsPerStep), carried[0]})};
      });
      begin = next;
    }
  }

  Program &program;
  Code &code;
  Arena &arena;
  DotOp dot;
  DotPlan plan;
  const TileBuffer &result;
  /// The part of the result that is needed.
  Box box;
  int rowAxis, columnAxis;
  Value depth;
};

} // namespace

void emitDot(Program &program, DotOp dot) { DotEmitter(program, dot).emit(); }

} // namespace ridge::cpu
