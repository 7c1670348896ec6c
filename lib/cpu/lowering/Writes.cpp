#include "lib/cpu/lowering/Writes.h"

#include "lib/cpu/dots/DirectOutput.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/Aliasing.h"
#include "lib/cpu/lowering/Atomics.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/lowering/NonTemporalStores.h"

#include "mlir/IR/Matchers.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::cpu {

/// The nest over a store's bounds, without its value.
static Nest getNest(ProgramEmitter &program, StoreOp store) {
  Access access = *Access::of(store);
  Nest nest{.space = IterationSpace(program, access.shape()),
            .inputs = {store.getAddress(), store.getMask()},
            .store = store,
            .allowsRuns = true};
  for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
    nest.space.begin[axis] = program.getIndex(lower);
    nest.space.end[axis] = program.getIndex(upper);
  }
  return nest;
}

void emitStoreOfRows(ProgramEmitter &program, StoreOp store, Value begin, Value end) {
  Nest nest = getNest(program, store);
  nest.space.begin[0] = program.code.max(nest.space.begin[0], begin);
  nest.space.end[0] = program.code.min(nest.space.end[0], end);
  nest.inputs.push_back(store.getValue());
  nest.isRepeatable = program.code.boolean(true);
  nest.emit(program, [&](IterationPoint &point) {
    GlobalAccess(point, store).write(point.evaluate(store.getValue()));
  });
}

static void emitStoreNest(ProgramEmitter &program, StoreOp store) {
  VectorBuilder &code = program.code;
  Value value = store.getValue();
  Nest nest = getNest(program, store);
  nest.prefetches = program.plan.prefetches.get(store);

  FusedExpression expression = program.plan.fusion.collect({value});
  FusedExpression places = program.plan.fusion.collectPlaces(store);
  auto loads = llvm::concat<TileRef>(expression.loads, places.loads);
  Value yes = code.boolean(true), areArraysApart = yes;
  for (const TileRef &load : loads)
    areArraysApart =
        code.bitAnd(areApart(program, load.value.getDefiningOp(), store), areArraysApart);
  auto compareTiles = [&] {
    Values all{yes, yes};
    for (const TileRef &load : loads) {
      Overlap overlap = getOverlap(program, load, store);
      all = {code.bitAnd(all[0], code.bitOr(overlap.isNone, overlap.isExact)),
             code.bitAnd(all[1], overlap.isNone)};
    }
    return all;
  };
  // The usual case is the same for all programs, and so costs them one branch.
  Values verdicts = code.branch(areArraysApart, [&] { return Values{yes, yes}; }, compareTiles);
  Value isSafe = verdicts[0], areAllApart = verdicts[1];
  SmallVector<StoreOp, 2> delayed;
  for (Operation *op = store->getNextNode();
       !store->hasAttr(kDelayedAttr) && op->hasAttr(kDelayedAttr); op = op->getNextNode())
    isSafe = code.bitAnd(isSafe, shareNoByte(program, delayed.emplace_back(op), store));
  auto emitDelayed = [&] {
    for (StoreOp each : delayed)
      emitStoreNest(program, each);
  };
  // What has just been read is in the cache already.
  Value isNonTemporal = code.bitAnd(shouldStoreNonTemporally(program, store), areAllApart);

  bool isUpdate = getUpdateKind(store).has_value();
  if (isUpdate && isComputedFirst(program.plan, store))
    isSafe = code.boolean(false);
  else if (matchPattern(isSafe, m_Zero()))
    emitRemark(store.getLoc(), "this store is not fused with its loads: it may overwrite what they "
                               "read, so the tile goes through scratch memory first");

  auto write = [&](const Nest &own, function_ref<Value(IterationPoint &)> getValue) {
    if (isUpdate)
      return emitUpdate(program, own, getValue);
    own.emit(program,
             [&](IterationPoint &point) { GlobalAccess(point, store).write(getValue(point)); });
  };
  auto storeDirectly = [&](bool isNonTemporal) {
    Nest fused = nest;
    fused.isNonTemporal = isNonTemporal;
    fused.isRepeatable = isUpdate ? Value() : areAllApart;
    fused.inputs.push_back(value);
    write(fused, [&](IterationPoint &point) { return point.evaluate(value); });
  };
  auto storeThroughArena = [&] {
    Arena::Borrowing borrowing(program.arena);
    TileBuffer staged = program.arena.borrow(TileFormat::rowMajor(value.getType()));
    nest.isUnpeeled = !matchPattern(isSafe, m_Zero());
    nest.prefetches = {};
    DenseMap<Value, TileBuffer> indices;
    for (const TileRef &load : places.loads) {
      TileBuffer own = program.arena.borrow(TileFormat::rowMajor(load.value.getType()));
      Nest{.space = IterationSpace(program, getShape(load.value.getType())),
           .inputs = {load.value},
           .isUnpeeled = nest.isUnpeeled,
           .allowsRuns = true}
          .emit(program, [&](IterationPoint &point) { point.write(own, load.value); });
      indices[load.value] = own;
    }
    Nest{.space = nest.space, .inputs = {value}, .isUnpeeled = nest.isUnpeeled, .allowsRuns = true}
        .emit(program, [&](IterationPoint &point) { point.write(staged, value); });
    emitDelayed();
    llvm::SaveAndRestore readsIndices(program.staged, indices);
    write(nest, [&](IterationPoint &point) {
      return program.arena.read(staged, point.index, point.lanes);
    });
  };
  auto storeFused = [&] {
    code.when(
        isNonTemporal, [&] { storeDirectly(/*isNonTemporal=*/true); },
        [&] { storeDirectly(/*isNonTemporal=*/false); });
    emitDelayed();
  };
  code.when(isSafe, storeFused, storeThroughArena);
}

void emitStore(ProgramEmitter &program, StoreOp store) {
  if (store->hasAttr(kDelayedAttr))
    return;
  VectorBuilder &code = program.code;
  std::optional<DirectOutput> direct = program.plan.fastPaths.getDirectOutput(store);
  code.when(direct ? code.bitNot(wasWrittenDirectly(program, *direct)) : code.boolean(true),
            [&] { emitStoreNest(program, store); });
}

} // namespace ridge::cpu
