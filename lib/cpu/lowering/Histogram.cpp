#include "lib/cpu/lowering/Histogram.h"

#include "lib/cpu/lowering/Nest.h"

using namespace mlir;

namespace ridge::cpu {

/// An increment waits for the last one of the same counter, so neighbours count in separate copies
/// of the bins, if there are enough elements to repay adding those up.
static constexpr int64_t kCopies = 4, kMinElementsPerCounter = 2;
static constexpr int64_t kUnrollFactor = 8;

void emitHistogram(ProgramEmitter &program, HistogramOp histogram) {
  VectorBuilder &code = program.code;
  Arena &arena = program.arena;
  Arena::Borrowing borrowing(arena);
  Value source = histogram.getSource();
  Type counter = code.getI32Type();
  int64_t size = getShape(source.getType())[0], bins = getShape(histogram.getType())[0];
  int64_t copies = size >= kMinElementsPerCounter * kCopies * bins ? kCopies : 1;
  // The counter after each copy's bins takes the elements that are in none.
  int64_t pitch = bins + kCacheLineBytes / 4;
  TileBuffer counts = arena.borrow(TileFormat::rowMajor(counter, {copies, pitch}));
  TileBuffer places = arena.borrow(TileFormat::rowMajor(counter, size));

  Nest{.space = IterationSpace(program, size),
       .inputs = {source},
       .prefetches = program.plan.prefetches.get(histogram)}
      .emit(program, [&](IterationPoint &point) {
        Value bin = code.apply<arith::MinUIOp>(point.evaluateLanes(source), bins);
        arena.write(places, point.index, code.resize(bin, 32));
      });

  Nest overBins{.space = IterationSpace(program, bins)};
  overBins.emit(program, [&](IterationPoint &point) {
    for (int64_t copy : llvm::seq(copies))
      arena.write(counts, {code.index(copy), point.index[0]},
                  code.splat(code.constant(counter, 0), point.lanes));
  });
  code.forEach(0, size, kUnrollFactor, [&](Value first) {
    for (int64_t step : llvm::seq(std::min(size, kUnrollFactor))) {
      Value place = code.load(arena.getPointer(places, code.add(first, step)), counter);
      // If LLVM 22 forwards a store of two lanes to this load, it may take both for the first.
      place.getDefiningOp<LLVM::LoadOp>().setVolatile_(size == 2);
      Value bin = code.resize(place, 64, /*isSigned=*/false);
      Value pointer =
          code.advance(arena.getPointer(counts, code.index(step % copies)), counter, bin);
      code.store(pointer, code.add(code.load(pointer, counter), 1));
    }
  });
  overBins.emit(program, [&](IterationPoint &point) {
    Value total = code.constant(counter, 0);
    for (int64_t copy : llvm::seq(copies))
      total = code.add(arena.read(counts, {code.index(copy), point.index[0]}, point.lanes), total);
    arena.write(program.getBuffer(histogram), point.index, total);
  });
}

} // namespace ridge::cpu
