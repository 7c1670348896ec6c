#include "lib/cpu/lowering/Writes.h"

#include "lib/cpu/dots/DirectOutput.h"
#include "lib/cpu/lowering/Aliasing.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Nest.h"
#include "lib/cpu/lowering/NonTemporalStores.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

static void emitStoreNest(ProgramEmitter &program, StoreOp store) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(store);
  Value value = store.getValue();
  Nest nest{.space = IterationSpace(program, access.shape()),
            .inputs = {store.getAddress(), store.getMask()},
            .store = store,
            .prefetches = program.plan.prefetches.get(store)};
  for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
    nest.space.begin[axis] = program.getIndex(lower);
    nest.space.end[axis] = program.getIndex(upper);
  }

  Value isSafe = code.boolean(true), isNonTemporal = shouldStoreNonTemporally(program, store);
  for (const TileRef &load : program.plan.fusion.collect({value}).loads) {
    Overlap overlap = getOverlap(program, load, store);
    isSafe = code.bitAnd(isSafe, code.bitOr(overlap.isNone, overlap.isExact));
    // What has just been read is in the cache already.
    isNonTemporal = code.bitAnd(isNonTemporal, overlap.isNone);
  }

  if (matchPattern(isSafe, m_Zero()))
    emitRemark(store.getLoc(), "this store is not fused with its loads: it may overwrite what they "
                               "read, so the tile goes through scratch memory first");

  auto storeDirectly = [&](bool isNonTemporal) {
    Nest fused = nest;
    fused.isNonTemporal = isNonTemporal;
    fused.inputs.push_back(value);
    fused.emit(program, [&](IterationPoint &point) {
      GlobalAccess(point, store).write(point.evaluate(value));
    });
  };
  auto storeThroughArena = [&] {
    Arena::Borrowing borrowing(program.arena);
    TileBuffer staged = program.arena.borrow(TileFormat::rowMajor(value.getType()));
    nest.isUnpeeled = !matchPattern(isSafe, m_Zero());
    nest.prefetches = {};
    Nest{.space = nest.space, .inputs = {value}, .isUnpeeled = nest.isUnpeeled}.emit(
        program, [&](IterationPoint &point) { point.write(staged, value); });
    nest.emit(program, [&](IterationPoint &point) {
      GlobalAccess(point, store).write(program.arena.read(staged, point.index, point.lanes));
    });
  };
  code.when(
      isNonTemporal, [&] { storeDirectly(/*isNonTemporal=*/true); },
      [&] {
        code.when(isSafe, [&] { storeDirectly(/*isNonTemporal=*/false); }, storeThroughArena);
      });
}

void emitStore(ProgramEmitter &program, StoreOp store) {
  VectorBuilder &code = program.code;
  std::optional<DirectOutput> direct = program.plan.fastPaths.getDirectOutput(store);
  code.when(direct ? code.bitNot(wasWrittenDirectly(program, *direct)) : code.boolean(true),
            [&] { emitStoreNest(program, store); });
}

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

static LLVM::AtomicOrdering getOrdering(MemoryOrder order) {
  using enum LLVM::AtomicOrdering;
  return std::array{monotonic, acquire, release, acq_rel}[llvm::to_underlying(order)];
}

static LLVM::AtomicBinOp getBinaryOp(AtomicKind kind, bool isFloat) {
  using enum LLVM::AtomicBinOp;
  return std::array{
      isFloat ? fadd : add, _and, _or, _xor, max, min, umax, umin, xchg}[llvm::to_underlying(kind)];
}

/// Returns the value that memory held.
static Value compareAndSwap(VectorBuilder &code, Value pointer, Value expected, Value desired,
                            MemoryOrder order) {
  bool acquires = order == MemoryOrder::Acquire || order == MemoryOrder::AcquireRelease;
  Value outcome = LLVM::AtomicCmpXchgOp::create(
      code, pointer, expected, desired, getOrdering(order),
      getOrdering(acquires ? MemoryOrder::Acquire : MemoryOrder::Relaxed));
  return LLVM::ExtractValueOp::create(code, outcome, 0);
}

/// Retries until no other thread has come between the read and the swap.
static Value addToHalf(VectorBuilder &code, AtomicRMWOp op, Value pointer, Value addend) {
  Type half = getElementTypeOrSelf(op.getType()), wide = code.getF32Type();
  Value guess = code.constant(addend.getType(), 0);
  auto retry = scf::WhileOp::create(code, guess.getType(), guess, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(code);

  code.setInsertionPointToEnd(retry.getBeforeBody());
  Value expected = retry.getBeforeArguments()[0];
  Value sum = code.add(widen(code, expected, half, wide), widen(code, addend, half, wide));
  Value found = compareAndSwap(code, pointer, expected, narrow(code, sum, half), op.getOrder());
  scf::ConditionOp::create(code, code.bitNot(code.equal(found, expected)), found);

  code.setInsertionPointToEnd(retry.getAfterBody());
  scf::YieldOp::create(code, retry.getAfterArguments());
  return retry.getResult(0);
}

static Value updateElement(IterationPoint &point, Operation *atomic, Value pointer) {
  VectorBuilder &code = point.code;
  if (auto swap = dyn_cast<AtomicCASOp>(atomic))
    return compareAndSwap(code, pointer, point.evaluate(swap.getExpected()),
                          point.evaluate(swap.getValue()), swap.getOrder());

  auto update = cast<AtomicRMWOp>(atomic);
  Value operand = point.evaluate(update.getValue());
  Type element = getElementTypeOrSelf(update.getType());
  if (update.getKind() == AtomicKind::Load) {
    auto load = LLVM::LoadOp::create(code, element, pointer, getElementBytes(element));
    load.setOrdering(getOrdering(update.getOrder()));
    return load;
  }
  if (update.getKind() == AtomicKind::Store) {
    LLVM::StoreOp::create(code, operand, pointer, getElementBytes(element))
        .setOrdering(getOrdering(update.getOrder()));
    return code.constant(element, 0);
  }
  if (isa<FloatType>(element) && element != operand.getType())
    return addToHalf(code, update, pointer, operand);
  return LLVM::AtomicRMWOp::create(code, getBinaryOp(update.getKind(), isa<FloatType>(element)),
                                   pointer, operand, getOrdering(update.getOrder()));
}

void emitAtomic(ProgramEmitter &program, Operation *atomic) {
  VectorBuilder &code = program.code;
  Value result = atomic->getResult(0);
  Nest nest{.space = IterationSpace(program, getShape(result.getType())),
            .inputs = atomic->getOperands(),
            .maxLanes = 1};
  nest.emit(program, [&](IterationPoint &point) {
    GlobalAccess access(point, atomic);
    Value pointer = access.getPointer();
    Value old = code.choose(
        access.getMask(), [&] { return updateElement(point, atomic, pointer); },
        [&] { return code.constant(getLoweredElement(result.getType()), 0); });
    if (isTile(result))
      program.arena.write(program.getBuffer(result), point.index, old);
    else
      program.setScalar(result, old);
  });
}

} // namespace ridge::cpu
