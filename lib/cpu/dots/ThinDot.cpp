#include "lib/cpu/dots/ThinDot.h"

#include "lib/cpu/dots/ThinEmitter.h"
#include "lib/cpu/lowering/Rearrange.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

/// A loop with more than `kMaxRowsOfAnyDepth` rows is streamed only if its K has `kMinDepthPerRow`
/// for each row.
static constexpr int64_t kMaxRowsOfAnyDepth = 4, kMinDepthPerRow = 16;

void emitThinDot(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                 const TileBuffer &result) {
  if (DotBlocking(dot, program.machine).isRhsTransposed)
    emitInnerProducts(program, dot, plan, result, /*batch=*/nullptr);
  else
    emitRowUpdates(program, dot, plan, result);
}

static void emitStreamedLoop(ProgramEmitter &program, scf::ForOp loop) {
  VectorBuilder &code = program.code;
  Batch batch;
  SmallVector<TileMove> moves;
  for (auto [initial, carried] : llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs())) {
    if (isTile(initial))
      moves.push_back({initial, carried});
    else
      batch.scalars.push_back(program.getScalar(initial));
  }
  emitMoves(program, moves);

  llvm::SaveAndRestore fusing(program.wholeFusedBlock, loop.getBody());
  auto dots = loop.getOps<DotOp>();
  DotOp first = *dots.begin();
  ThinDot thin = *program.plan.fastPaths.getThinDot(first);
  int64_t most = llvm::divideCeilSigned(
      std::min(Batch::kMaxDepth, Batch::kMaxElements / thin.maxRows), first.getK());
  Value depth = chooseBatchDepth(program, first, thin, most * first.getK());
  Value iterations = code.max(code.div(depth, first.getK()), 1);
  Value step = code.max(program.getIndex(loop.getStep()), 1);
  Value span =
      code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getLowerBound()));
  Value end = code.div(code.add(span, code.sub(step, 1)), step);
  code.loopUnevenly(code.index(0), end, Values(batch.scalars), [&](Value begin, Values scalars) {
    program.emitStopCheck();
    batch = {begin, code.min(code.add(begin, iterations), end), scalars};
    for (DotOp dot : dots) {
      batch.room = most * dot.getK();
      ThinDot plan = *program.plan.fastPaths.getThinDot(dot);
      const TileBuffer &result = program.getBuffer(dot.getAccumulator());
      scalars = emitInnerProducts(program, dot, plan, result, &batch);
    }
    return std::pair(batch.end, scalars);
  });
}

void emitLoopOfThinDots(ProgramEmitter &program, scf::ForOp loop,
                        function_ref<void()> emitPlainLoop) {
  auto dots = loop.getOps<DotOp>();
  std::optional<ThinDot> thin =
      dots.empty() ? std::nullopt : program.plan.fastPaths.getThinDot(*dots.begin());
  if (!thin || !thin->loop)
    return emitPlainLoop();
  VectorBuilder &code = program.code;
  Value rows = IterationSpace::of(program, *dots.begin()).end[0];
  // Each sum of a streamed loop ends in a reduction, which takes longer than packing a short K.
  Value span =
      code.sub(program.getIndex(loop.getUpperBound()), program.getIndex(loop.getLowerBound()));
  Value isShort =
      code.less(code.mul(span, (*dots.begin()).getK()),
                code.mul(code.mul(rows, kMinDepthPerRow), program.getIndex(loop.getStep())));
  Value isPlain = code.bitOr(code.less(thin->maxRows, rows),
                             code.bitAnd(isShort, code.less(kMaxRowsOfAnyDepth, rows)));
  // The plain loop comes first, since it asks which of its scalars have been lowered so far.
  code.when(thin->isAlways ? code.boolean(false) : isPlain, emitPlainLoop,
            [&] { emitStreamedLoop(program, loop); });
}

} // namespace ridge::cpu
