#include "lib/cpu/dots/Dot.h"

#include "lib/cpu/dots/DirectOutput.h"
#include "lib/cpu/dots/DotOperands.h"
#include "lib/cpu/dots/ThinDot.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Writes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

bool isOverwrittenInFirstIteration(Value carried) {
  auto argument = dyn_cast<BlockArgument>(carried);
  auto loop = argument ? dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()) : nullptr;
  if (!loop || loop.getUnsignedCmp() || !isTile(carried) || !carried.hasOneUse() ||
      !isZeroTile(loop.getTiedLoopInit(argument)->get()))
    return false;
  auto dot = dyn_cast<DotOp>(*carried.user_begin());
  return dot && dot.getAccumulator() == carried && dot->getParentOp() == loop;
}

/// An i1: whether the accumulator is zero, and has not been written.
static Value isAccumulatorZero(ProgramEmitter &program, DotOp dot) {
  if (!isOverwrittenInFirstIteration(dot.getAccumulator()))
    return program.code.boolean(isZeroTile(dot.getAccumulator()));
  auto loop = cast<scf::ForOp>(dot->getParentOp());
  return program.code.equal(program.getScalar(loop.getInductionVar()),
                            program.getScalar(loop.getLowerBound()));
}

namespace {

class DotEmitter {
public:
  DotEmitter(ProgramEmitter &program, const DotExtent &extent)
      : program(program), code(program.code), borrowing(program.arena), dot(extent.dot),
        extent(extent), blocking(extent.blocking), space(extent.space),
        result(program.getBuffer(dot)), rhs(program, extent), lhs(program, extent),
        direct(program.plan.fastPaths.getDirectOutput(dot)),
        isDirect(direct ? shouldWriteDirectly(program, *direct) : code.boolean(false)) {}

  void emit() {
    bool prefetches = program.isEnabled("prefetch");
    // A result this large does not stay in L2 beside the packed operands.
    bool outgrowsCache = result.format.bytes > program.machine.l2Bytes / 4;
    // The many lines of a wider block are better left to the processor: all at once, they stall it.
    bool prefetchesBlocks =
        prefetches && blocking.columns() * getElementBytes(dot.getType()) <= kCacheLineBytes;
    MicroKernel kernel{
        .overwrites = isAccumulatorZero(program, dot),
        .width = space.end.back(),
        .depth = code.div(extent.depth, blocking.productsPerStep),
        .chunk = code.index(0),
        .dot = dot,
        .blocking = blocking,
        .accumulatorStride = result.format.axes[extent.rowAxis].inner,
        .isRagged = !isZeroInteger(code.bitAnd(space.end.back(), blocking.columns() - 1)),
        .prefetchesAccumulator = prefetchesBlocks && outgrowsCache,
        .prefetchesOutput = prefetchesBlocks && direct && !direct->strips,
        .prefetchesRows = prefetches && lhs.mayBeInPlace() && blocking.prefetchedRows > 0};
    rhs.prefetchNextTile(kernel);

    // These loops run over the batch only.
    SmallVector<int64_t> steps(space.shape.size(), 1);
    steps[extent.rowAxis] = steps[extent.columnAxis] = 0;
    space.forEach(code, steps, [&](Values index) {
      index[extent.rowAxis] = index[extent.columnAxis] = code.index(0);
      rhs.select(kernel, index);
      code.loop(0, space.end[extent.rowAxis], lhs.getStripRows(), code.index(0),
                [&](Value row, const Values &chunk) {
                  index[extent.rowAxis] = row;
                  kernel.chunk = chunk[0];
                  return Values{emitStrip(kernel, index)};
                });
    });
  }

private:
  /// Covers the strip whose first element is at `first` with bands of full height, then with one of
  /// four rows and one of two as far as rows are left. Returns the number of the next chunk.
  Value emitStrip(MicroKernel kernel, const Values &first) {
    Value top = first[extent.rowAxis];
    Value height = code.min(code.sub(space.end[extent.rowAxis], top), lhs.getStripRows());
    lhs.beginStrip(first, code.add(top, height));
    lhs.prefetchNextStrip(kernel, first);
    if (direct && direct->strips)
      prefetchOutput(kernel, top, height);

    Value begin = code.index(0), end = code.roundUp(height, blocking.getRowsOfThinnestBand());
    Values chunk{kernel.chunk}, index = first;
    auto emitBand = [&](MicroKernel own, Value row, int64_t rows, Value number) {
      index[extent.rowAxis] = code.add(top, row);
      own.rowTable = lhs.getTableEntry(row);
      own.chunk = number;
      locateBand(own, index, row);
      return own.emitCall(code, rows);
    };
    Value packs = code.bitAnd(code.equal(top, 0), rhs.isPackedByBand());
    chunk[0] = code.choose(
        packs, [&] { return emitBand(rhs.packInBand(kernel), begin, blocking.rows, chunk[0]); },
        [&] { return chunk[0]; });
    begin = code.select(packs, blocking.rows, begin);
    for (int64_t rows = blocking.rows; rows >= blocking.getRowsOfThinnestBand();
         rows = llvm::bit_ceil(uint64_t(rows)) / 2) {
      Value next = code.add(begin, code.mul(code.div(code.sub(end, begin), rows), rows));
      chunk = code.loop(begin, next, rows, chunk, [&](Value row, const Values &carried) {
        return Values{emitBand(kernel, row, rows, carried[0])};
      });
      begin = next;
    }
    for (const TilePrefetcher &prefetcher : kernel.prefetchers)
      prefetcher.finishCopy(code, chunk[0]);
    if (direct && direct->strips)
      code.when(isDirect, [&] { storeStrip(top, height); });
    return chunk[0];
  }

  void prefetchOutput(MicroKernel &kernel, Value top, Value height) {
    std::optional<TilePrefetcher> prefetcher =
        program.isEnabled("prefetch")
            ? TilePrefetcher::of(program, direct->store, {top, code.index(0)},
                                 {lhs.getStripRows(), dot.getN()}, code.index(0), INT32_MAX)
            : std::nullopt;
    if (!prefetcher)
      return;
    prefetcher->rows = code.select(isDirect, height, 0);
    prefetcher->finishWithin(code, kernel.countChunks(code, height));
    prefetcher->firstChunk = code.add(prefetcher->firstChunk, kernel.chunk);
    kernel.prefetchers.push_back(*prefetcher);
  }

  /// All strips leave their results in the place of the first, which stays in the cache.
  void storeStrip(Value top, Value height) {
    llvm::SaveAndRestore restoresStaged(program.staged);
    TileBuffer &strip = program.staged[direct->strips] = result;
    strip.shift = code.mul(top, -result.format.axes[0].inner * getElementBytes(dot.getType()));
    emitStoreOfRows(program, direct->store, top, code.add(top, height));
  }

  /// Points `kernel` to the accumulator and the output of the band whose first element is at
  /// `index`, and in this `row` of its strip.
  void locateBand(MicroKernel &kernel, const Values &index, Value row) {
    kernel.output = kernel.accumulator = program.arena.getPointer(result, index);
    kernel.outputStride = code.index(kernel.accumulatorStride);
    if (!direct)
      return;
    if (direct->strips) {
      Value inFirstStrip = program.arena.getPointer(result, {row, code.index(0)});
      kernel.output = code.select(isDirect, inFirstStrip, kernel.output);
    } else {
      IterationPoint point(program, index, extent.columnAxis);
      Value stride = program.getScalar(Access::of(direct->store)->strides[extent.rowAxis]);
      kernel.output =
          code.select(isDirect, GlobalAccess(point, direct->store).getPointer(), kernel.output);
      kernel.outputStride = code.select(isDirect, stride, kernel.outputStride);
    }
    // If the accumulator is neither read nor written, aim its prefetches at one band, which stays
    // cached.
    if (kernel.prefetchesAccumulator)
      kernel.accumulator = code.select(code.bitAnd(isDirect, kernel.overwrites),
                                       program.arena.getPointer(result), kernel.accumulator);
  }

  ProgramEmitter &program;
  VectorBuilder &code;
  Arena::Borrowing borrowing;
  DotOp dot;
  const DotExtent &extent;
  const DotBlocking &blocking;
  const IterationSpace &space;
  const TileBuffer &result;
  RightOperand rhs;
  LeftOperand lhs;
  std::optional<DirectOutput> direct;
  Value isDirect;
};

} // namespace

void emitDot(ProgramEmitter &program, DotOp dot) {
  VectorBuilder &code = program.code;
  DotExtent extent(program, dot);
  const TileBuffer &result = program.getBuffer(dot);
  if (!isZeroTile(dot.getAccumulator()))
    emitFill(program, result, dot.getAccumulator(), extent.space);
  auto emitWithMicroKernels = [&] { DotEmitter(program, extent).emit(); };
  std::optional<ThinDot> thin = program.plan.fastPaths.getThinDot(dot);
  if (!thin || thin->loop)
    return emitWithMicroKernels();

  auto emitThin = [&] {
    code.when(isAccumulatorZero(program, dot), [&] {
      Nest{.space = extent.space}.emit(program, [&](IterationPoint &point) {
        program.arena.write(result, point.index,
                            code.splat(code.constant(result.format.element, 0), point.lanes));
      });
    });
    emitThinDot(program, dot, *thin, result);
  };
  code.when(thin->isAlways ? code.boolean(true) : code.atMost(extent.space.end[0], thin->maxRows),
            emitThin, emitWithMicroKernels);
}

} // namespace ridge::cpu
