#include "lib/cpu/dots/DirectOutput.h"

#include "lib/cpu/lowering/Aliasing.h"
#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/lowering/PrefetchDistance.h"
#include "lib/cpu/planning/DotBlocking.h"

using namespace mlir;

namespace ridge::cpu {

/// Conditions 2 and 3 of `DirectOutput`, as an i1.
static Value isPossible(ProgramEmitter &program, const DirectOutput &direct) {
  VectorBuilder &code = program.code;
  DotOp dot = direct.dot;
  StoreOp store = direct.store;
  std::optional<ThinDot> thin = program.plan.fastPaths.getThinDot(dot);
  Value result = thin ? code.less(thin->maxRows, IterationSpace::of(program, dot).end.front())
                      : code.boolean(true);
  const FusionPlan &fusion = program.plan.fusion;
  SmallVector<TileRef> loads = fusion.collect({dot.getLhs(), dot.getRhs(), store.getValue()}).loads;
  loads.append(fusion.collectPlaces(store).loads);
  for (const TileRef &load : loads)
    result = code.bitAnd(result, areApart(program, load.value.getDefiningOp<LoadOp>(), store));
  if (direct.strips)
    return result;

  DotBlocking blocking(dot, program.machine);
  Values written = IterationSpace::of(program, dot).end;
  written.back() = code.roundUp(written.back(), blocking.lanes);
  written.end()[-2] = code.roundUp(written.end()[-2], blocking.getRowsOfThinnestBand());
  for (auto [end, upper] : llvm::zip_equal(written, Access::of(store)->upper))
    result = code.bitAnd(result, code.equal(end, program.getIndex(upper)));
  return result;
}

Value shouldWriteDirectly(ProgramEmitter &program, const DirectOutput &direct) {
  Value result = isPossible(program, direct);
  return direct.loop ? program.code.bitAnd(result, isLastIteration(program, direct.loop)) : result;
}

Value wasWrittenDirectly(ProgramEmitter &program, const DirectOutput &direct) {
  Value result = isPossible(program, direct);
  if (scf::ForOp loop = direct.loop)
    return program.code.bitAnd(result, program.code.less(program.getScalar(loop.getLowerBound()),
                                                         program.getScalar(loop.getUpperBound())));
  return result;
}

} // namespace ridge::cpu
