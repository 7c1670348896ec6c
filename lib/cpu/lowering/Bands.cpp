#include "lib/cpu/lowering/Bands.h"

#include "lib/cpu/lowering/Cutoffs.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"

#include "mlir/IR/Matchers.h"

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

Bands::Bands(ProgramEmitter &program, const Nest &nest, const NestBody &body,
             MutableArrayRef<Reduction> reductions, bool hasRuns)
    : axis(findAxis(nest)),
      starts(llvm::map_to_vector<4>(reductions, std::mem_fn(&Reduction::getNeutral))),
      program(program), nest(nest), expression(body.expression), height(chooseHeight(hasRuns)),
      end(nest.space.end[axis]) {
  if (!nest.store && program.isEnabled("skip-padding"))
    skipPadding(reductions);
}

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

/// Past the loads' bounds and the cutoffs, all rows may be one constant of which one is as good as
/// many, as is zero in a sum. The bands then start from that, and leave those rows out.
void Bands::skipPadding(MutableArrayRef<Reduction> reductions) {
  VectorBuilder &code = program.code;
  IterationPoint point(program, Values(nest.space.shape.size(), code.index(0)), axis);
  Cutoffs cutoffs(program, expression, axis, nest.space.shape[axis]);
  Value last = cutoffs.findLast(point);
  cutoffs.decide(point, /*holds=*/false);
  for (const TileRef &tile : expression.loads) {
    auto load = tile.value.getDefiningOp<LoadOp>();
    Access access = *Access::of(load);
    std::optional<int> own = point.getLaneAxis(tile);
    Attribute other;
    if (!own || !access.isView() || !access.hasUpperBound(*own) || !load.getOther() ||
        !matchPattern(load.getOther(), m_Constant(&other)) || !isa<SplatElementsAttr>(other))
      continue;
    point.remember(tile, emitConstant(code, cast<TypedAttr>(other)));
    last = code.max(last, program.getIndex(access.upper[*own]));
  }

  SmallVector<TypedAttr> constants;
  {
    // This code is thrown away; only what it folds to counts.
    Block draft;
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointToEnd(&draft);
    for (auto [reduce, reduction] : llvm::zip_equal(nest.reductions, reductions))
      if (!matchPattern(point.evaluate(reduce->getOperand(0)),
                        m_Constant(&constants.emplace_back())) ||
          !matchPattern(reduction.ignoresRepeats(point), m_One()))
        return;
  }
  for (auto [start, constant] : llvm::zip_equal(starts, constants))
    start = code.select(code.less(last, end), code.constant(constant), start);
  end = code.min(code.max(last, 1), end);
}

void Bands::forEach(function_ref<void(Value, Value)> emitBand) const {
  VectorBuilder &code = program.code;
  code.loopUnevenly(nest.space.begin[axis], end, {}, [&](Value first, const Values &) {
    Value next = code.min(code.add(first, height), end);
    for (const TileRef &load : expression.loads)
      next = findNextBound(program, load, axis, first, next);
    emitBand(first, next);
    return std::pair{next, Values()};
  });
}

} // namespace ridge::cpu
