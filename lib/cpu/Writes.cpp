#include "lib/cpu/Writes.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/Elementwise.h"
#include "lib/cpu/EntryPoint.h"
#include "lib/cpu/GlobalAccess.h"
#include "lib/cpu/Nest.h"
#include "lib/cpu/Streaming.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// Whether the launch says that the parameters of the one set share no byte with those of the
/// other. An empty range says nothing.
static Value areSeparateBuffers(Program &program, const llvm::SmallBitVector &some,
                                const llvm::SmallBitVector &others) {
  Code &code = program.code;
  auto getRange = [&](unsigned parameter) {
    return Span{program.readArgument(parameter, offsetof(Argument, begin)),
                program.readArgument(parameter, offsetof(Argument, end))};
  };
  Value result = code.boolean(some.any() && others.any() && !some.anyCommon(others));
  for (unsigned one : some.set_bits()) {
    for (unsigned other : others.set_bits()) {
      Span a = getRange(one), b = getRange(other);
      Value areKnown = code.bitAnd(code.less(a.begin, a.end), code.less(b.begin, b.end));
      Value areApart = code.bitOr(code.atMost(a.end, b.begin), code.atMost(b.end, a.begin));
      result = code.bitAnd(code.bitAnd(areKnown, areApart), result);
    }
  }
  return result;
}

/// Whether each position of the store has an address of its own, from which the load reads at that
/// same position and no other that is stored.
static Value isUpdateInPlace(Program &program, const Access &load, const Access &store) {
  Code &code = program.code;
  if (!load.isView() || !store.isView() || load.offsets || store.offsets ||
      load.shape() != store.shape() || getElementBytes(load.type) != getElementBytes(store.type))
    return code.boolean(false);

  Value result = code.equal(program.getScalar(load.base), program.getScalar(store.base));
  Value covered = code.index(1);
  for (int axis : llvm::reverse(llvm::seq<int>(store.shape().size()))) {
    if (store.shape()[axis] == 1)
      continue;
    Value stride = program.getScalar(store.strides[axis]);
    result = code.bitAnd(result, code.equal(stride, program.getScalar(load.strides[axis])));
    result = code.bitAnd(result, code.atMost(covered, stride));
    covered = code.mul(stride, program.getIndex(store.upper[axis]));
  }
  return result;
}

namespace {
/// How a load lies to a store, as i1 values. If neither holds, anything may be the case.
struct Overlap {
  Value isNone, isExact;
};
} // namespace

static Overlap getOverlap(Program &program, const TileRef &loaded, StoreOp store) {
  Code &code = program.code;
  auto load = loaded.value.getDefiningOp<LoadOp>();
  Access from = *Access::of(load), to = *Access::of(store);
  llvm::SmallBitVector sources = getOrigins(load.getAddress());
  llvm::SmallBitVector targets = getOrigins(store.getAddress());
  // Two different places in one buffer will hardly turn out to be the same.
  if (sources.anyCommon(targets) && from.base != to.base)
    return {code.boolean(false), code.boolean(false)};
  bool isAtSamePosition = loaded == TileRef::of(loaded.value);
  return {areSeparateBuffers(program, sources, targets),
          isAtSamePosition ? isUpdateInPlace(program, from, to) : code.boolean(false)};
}

void emitStore(Program &program, StoreOp store) {
  Code &code = program.code;
  Access access = *Access::of(store);
  Value value = store.getValue();
  Nest nest{.box = Box(program, access.shape()),
            .inputs = {store.getAddress(), store.getMask()},
            .store = store,
            .prefetches = program.prefetches.get(store)};
  for (auto [axis, lower, upper] : llvm::enumerate(access.lower, access.upper)) {
    nest.box.begin[axis] = program.getIndex(lower);
    nest.box.end[axis] = program.getIndex(upper);
  }

  Value isSafe = code.boolean(true), isStreamed = shouldStream(program, store);
  for (const TileRef &load : program.fusion.collect({value}).loads) {
    Overlap overlap = getOverlap(program, load, store);
    isSafe = code.bitAnd(isSafe, code.bitOr(overlap.isNone, overlap.isExact));
    // What has just been read is in the cache already.
    isStreamed = code.bitAnd(isStreamed, overlap.isNone);
  }

  auto storeDirectly = [&](bool isStreaming) {
    Nest fused = nest;
    fused.isStreaming = isStreaming;
    fused.inputs.push_back(value);
    fused.emit(program,
               [&](Point &point) { GlobalAccess(point, store).write(point.evaluate(value)); });
  };
  auto storeThroughArena = [&] {
    Arena::Scope scope(program.arena);
    TileBuffer staged = program.arena.borrow(TileFormat::rowMajor(value.getType()));
    nest.isCompact = !matchPattern(isSafe, m_Zero());
    nest.prefetches = {};
    Nest{.box = nest.box, .inputs = {value}, .isCompact = nest.isCompact}.emit(
        program, [&](Point &point) { point.write(staged, value); });
    nest.emit(program, [&](Point &point) {
      GlobalAccess(point, store).write(program.arena.read(staged, point.index, point.lanes));
    });
  };
  code.when(
      isStreamed, [&] { storeDirectly(/*isStreaming=*/true); },
      [&] { code.when(isSafe, [&] { storeDirectly(/*isStreaming=*/false); }, storeThroughArena); });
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
static Value compareAndSwap(Code &code, Value pointer, Value expected, Value desired,
                            MemoryOrder order) {
  bool acquires = order == MemoryOrder::Acquire || order == MemoryOrder::AcquireRelease;
  Value outcome = LLVM::AtomicCmpXchgOp::create(
      code, pointer, expected, desired, getOrdering(order),
      getOrdering(acquires ? MemoryOrder::Acquire : MemoryOrder::Relaxed));
  return LLVM::ExtractValueOp::create(code, outcome, 0);
}

/// Retries until no other thread has come between the read and the swap.
static Value addToHalf(Code &code, AtomicRMWOp op, Value pointer, Value addend) {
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

static Value updateElement(Point &point, Operation *atomic, Value pointer) {
  Code &code = point.code;
  if (auto swap = dyn_cast<AtomicCASOp>(atomic))
    return compareAndSwap(code, pointer, point.evaluate(swap.getExpected()),
                          point.evaluate(swap.getValue()), swap.getOrder());

  auto update = cast<AtomicRMWOp>(atomic);
  Value operand = point.evaluate(update.getValue());
  Type element = getElementTypeOrSelf(update.getType());
  if (isa<FloatType>(element) && element != operand.getType())
    return addToHalf(code, update, pointer, operand);
  return LLVM::AtomicRMWOp::create(code, getBinaryOp(update.getKind(), isa<FloatType>(element)),
                                   pointer, operand, getOrdering(update.getOrder()));
}

void emitAtomic(Program &program, Operation *atomic) {
  Code &code = program.code;
  Value result = atomic->getResult(0);
  Nest nest{.box = Box(program, getShape(result.getType())),
            .inputs = atomic->getOperands(),
            .maxLanes = 1};
  nest.emit(program, [&](Point &point) {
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
