#include "lib/gpu/planning/IndexCopies.h"

#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

static SmallVector<Value> startCopies(OpBuilder &builder, ArrayRef<AsyncLoad> copies,
                                      const AddressSlice::Iteration &iteration, Value stage) {
  for (const AsyncLoad &copy : copies)
    startCopy(builder, copy, iteration, stage);
  return iteration.nextState;
}

void copyIndicesAhead(scf::ForOp loop, ArrayRef<LoadOp> indices, int distance,
                      ArrayRef<AsyncWaitOp> waits, const CompileOptions &options) {
  auto [copies, addresses] = selectIndexLoads(loop, indices, options);
  if (copies.empty())
    return;
  AsyncWaitOp first = waits.front();
  for (AsyncLoad copy : copies) {
    LocalAllocOp multiBuffer = copy.memDesc.getAlloc();
    multiBuffer.setStages(distance + 1);
    multiBuffer->moveBefore(first);
    for (AsyncWaitOp wait : waits)
      wait.getBuffersMutable().append(multiBuffer.getResult());
  }

  ImplicitLocOpBuilder b(loop.getLoc(), first);
  auto getStage = [&](int stage) { return makeInteger(b, b.getI32Type(), stage); };
  SmallVector<Value> state = addresses.getInitialState(loop);
  for (int ahead = 0; ahead < distance; ++ahead)
    state = startCopies(b, copies, addresses.clone(loop, loop.getLowerBound(), ahead, state, b, b),
                        getStage(ahead));
  // The first iteration needs its indices, and they are in the last group.
  AsyncCommitOp::create(b);
  first.setPending(0);

  state.append({getStage(0), getStage(distance)});
  state = carry(loop, state);
  Value freeStage = state.pop_back_val(), stage = state.pop_back_val();
  loop.walk([&](MemDescOp memDesc) {
    auto isOfBuffer = [&](AsyncLoad copy) {
      return copy.memDesc.getBuffer() == memDesc.getBuffer();
    };
    if (llvm::any_of(copies, isOfBuffer))
      memDesc.getStageMutable().assign(stage);
  });
  // Ahead of this iteration's reads, the barrier that follows the wait also frees the stage.
  b.setInsertionPointToStart(loop.getBody());
  AddressSlice::Iteration iteration =
      addresses.clone(loop, loop.getInductionVar(), distance, state, b, b);
  update(loop, state, startCopies(b, copies, iteration, freeStage));
  update(loop, {stage, freeStage},
         {getStageAfter(b, b.getLoc(), stage, distance + 1).first, stage});
}

} // namespace ridge::gpu
