#include "lib/cpu/lowering/Bands.h"

#include "lib/cpu/lowering/GlobalAccess.h"

using namespace mlir;

namespace ridge::cpu {

/// How far a band reaches if its rows are close (see `kCloseRowBytes`), and if they are gathered.
static constexpr int64_t kCloseBandBytes = 64 << 10, kGatheredBandBytes = 16 << 10;

static int getAxis(ReduceOp reduce) { return static_cast<int>(reduce.getAxis()); }

/// The axis of the first reduction, or else that of a store's rows.
static int findAxis(const Nest &nest) {
  ArrayRef<int64_t> shape = nest.space.shape;
  return nest.store ? getVectorAxis(shape.take_front(getVectorAxis(shape)))
                    : getAxis(nest.reductions.front());
}

bool Bands::suit(ProgramEmitter &program, const Nest &nest, const NestBody &body,
                 ArrayRef<Reduction> reductions, const Lines *lines) {
  bool gains = nest.store ? nest.isRepeatable && lines : !reductions.empty();
  if (!nest.defines.empty() || !gains || !program.isEnabled("bands") || body.isUnpeeled)
    return false;
  int across = findAxis(nest);
  return across >= 0 && nest.space.shape[across] > 1 &&
         llvm::all_equal(llvm::map_range(nest.reductions, getAxis)) &&
         llvm::all_of(reductions, std::mem_fn(&Reduction::isPlainAcrossRows)) &&
         !(lines && lines->dependsOn(across));
}

Bands::Bands(ProgramEmitter &program, const Nest &nest, const NestBody &body, bool hasRuns)
    : axis(findAxis(nest)), program(program), nest(nest), expression(body.expression),
      height(chooseHeight(hasRuns)) {}

Value Bands::chooseHeight(bool hasRuns) const {
  VectorBuilder &code = program.code;
  if (nest.store)
    return code.index(nest.space.shape[axis]);
  if (!hasRuns) {
    int64_t bytes = 0;
    for (const TileRef &load : expression.loads) {
      if (!program.plan.fusion.hasGatheredRows(*Access::of(load.value.getDefiningOp())))
        return code.index(kRows);
      bytes += getRowBytes(load.value.getType());
    }
    return code.index(bytes ? std::max(kGatheredBandBytes / bytes, kRows) : kRows);
  }
  Value farthest = code.index(1);
  for (const TileRef &load : expression.loads) {
    Access access = *Access::of(load.value.getDefiningOp());
    for (auto [loop, stride] : llvm::zip(load.loops, access.strides))
      if (loop == axis)
        farthest = code.apply<arith::MaxUIOp>(
            code.mul(program.getScalar(stride), getElementBytes(access.type)), farthest);
  }
  return code.max(
      code.select(code.less(farthest, kCloseRowBytes), code.div(kCloseBandBytes, farthest), 0),
      kRows);
}

void Bands::forEach(function_ref<void(Value, Value)> emitBand) const {
  VectorBuilder &code = program.code;
  Value end = nest.space.end[axis];
  code.loopUnevenly(nest.space.begin[axis], end, {}, [&](Value first, const Values &) {
    Value next = code.min(code.add(first, height), end);
    for (const TileRef &load : expression.loads)
      next = findNextBound(program, load, axis, first, next);
    emitBand(first, next);
    return std::pair{next, Values()};
  });
}

} // namespace ridge::cpu
