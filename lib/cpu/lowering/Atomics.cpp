#include "lib/cpu/lowering/Atomics.h"

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Owners.h"
#include "lib/cpu/lowering/PrivateCopies.h"
#include "lib/cpu/lowering/SeparateLanes.h"
#include "lib/cpu/lowering/SoftHalf.h"
#include "lib/cpu/runtime/EntryPoint.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace ridge::cpu {

/// Taking a lock costs about as much as updating this many bytes.
static constexpr int64_t kMinLockedRowBytes = 256;
static constexpr int kMaxCostUnderLocks = 16;
static constexpr int64_t kAllLocks = RIDGE_ALL_LOCKS;

/// The set of locks for the addresses from `first` to `last`, as an i64.
static Value getLocks(VectorBuilder &code, Value first, Value last) {
  auto getPage = [&](Value pointer) {
    return code.shiftRight(code.toAddress(pointer), llvm::Log2_64(RIDGE_LOCKED_PAGE_BYTES));
  };
  Value more = code.apply<arith::MinUIOp>(code.sub(getPage(last), getPage(first)), RIDGE_NUM_LOCKS);
  Value set = code.shiftLeft(code.sub(code.shiftLeft(2, more), 1),
                             code.bitAnd(getPage(first), RIDGE_NUM_LOCKS - 1));
  return code.bitAnd(code.bitOr(set, code.shiftRight(set, RIDGE_NUM_LOCKS)), kAllLocks);
}

static void holdLocks(ProgramEmitter &program, Value set, function_ref<void()> emit) {
  VectorBuilder &code = program.code;
  auto call = [&](size_t offset) {
    auto type =
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(code.getContext()), code.getI32Type());
    Value function = program.readLaunchInfo(offset, code.getPointerType());
    code.when(code.less(0, set), [&] {
      LLVM::CallOp::create(code, type, ValueRange{function, code.resize(set, 32)});
    });
  };
  call(offsetof(ProgramInfo, acquire_locks));
  emit();
  call(offsetof(ProgramInfo, release_locks));
}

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

static Value combine(VectorBuilder &code, AtomicKind kind, Type element, Value old, Value operand) {
  if (isa<Float16Type, BFloat16Type>(element)) {
    auto toSingle = [&](Value half) { return widen(code, half, element, code.getF32Type()); };
    return narrow(code, code.add(toSingle(old), toSingle(operand)), element);
  }
  switch (kind) {
  case AtomicKind::And:
    return code.bitAnd(old, operand);
  case AtomicKind::Or:
    return code.bitOr(old, operand);
  case AtomicKind::Xor:
    return code.bitXor(old, operand);
  case AtomicKind::MaxSigned:
    return code.max(old, operand);
  case AtomicKind::MinSigned:
    return code.min(old, operand);
  case AtomicKind::MaxUnsigned:
    return code.apply<arith::MaxUIOp>(old, operand);
  case AtomicKind::MinUnsigned:
    return code.apply<arith::MinUIOp>(old, operand);
  default:
    return code.add(old, operand);
  }
}

/// Under its lock, no atomic of this runtime can come between a load and a store. Atomic loads take
/// no lock, so each of the two is still indivisible.
static Value updateUnderLock(VectorBuilder &code, AtomicRMWOp op, Value pointer, Value operand) {
  unsigned bytes = getElementBytes(op.getType());
  auto old = LLVM::LoadOp::create(code, operand.getType(), pointer, bytes);
  old.setOrdering(LLVM::AtomicOrdering::acquire);
  if (op.getKind() != AtomicKind::Exchange)
    operand = combine(code, op.getKind(), getElementTypeOrSelf(op.getType()), old, operand);
  LLVM::StoreOp::create(code, operand, pointer, bytes).setOrdering(LLVM::AtomicOrdering::release);
  return old;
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

/// Updates the lanes of a point one by one, and puts what they held in the result's place.
static void updateLanes(IterationPoint &point, AtomicRMWOp update) {
  ProgramEmitter &program = point.program;
  VectorBuilder &code = point.code;
  Arena::Borrowing borrowing(program.arena);
  Value mask = code.splat(GlobalAccess(point, update).getMask(), point.lanes);
  SeparateLanes addresses(program, point.evaluateLanes(update.getAddress()));
  SeparateLanes operands(program, point.evaluateLanes(update.getValue()));
  const TileBuffer &result = program.getBuffer(update);
  auto updateLane = [&](Value lane) {
    Values index = point.index;
    index[point.vectorAxis] = code.add(index[point.vectorAxis], lane);
    Value pointer = code.toPointer(addresses.get(lane));
    program.arena.write(result, index, updateUnderLock(code, update, pointer, operands.get(lane)));
  };
  auto updateSome = [&] {
    code.forEachActiveLane(mask, updateLane);
    Value old = program.arena.read(result, point.index, point.lanes);
    program.arena.write(result, point.index, code.select(mask, old, 0));
  };
  code.when(
      code.allLanes(mask),
      [&] { code.forEachActiveLane(code.splat(code.boolean(true), point.lanes), updateLane); },
      updateSome);
}

void emitAtomic(ProgramEmitter &program, Operation *atomic) {
  VectorBuilder &code = program.code;
  Value result = atomic->getResult(0);
  Nest nest{.space = IterationSpace(program, getShape(result.getType())),
            .inputs = atomic->getOperands(),
            .maxLanes = 1};
  auto emitElement = [&](IterationPoint &point) {
    GlobalAccess access(point, atomic);
    Value pointer = access.getPointer();
    Value old = code.choose(
        access.getMask(), [&] { return updateElement(point, atomic, pointer); },
        [&] { return code.constant(getLoweredElement(result.getType()), 0); });
    if (isTile(result))
      program.arena.write(program.getBuffer(result), point.index, old);
    else
      program.setScalar(result, old);
  };
  auto update = dyn_cast<AtomicRMWOp>(atomic);
  if (update && update.getKind() == AtomicKind::Load)
    return nest.emit(program, emitElement);
  if (update && isTile(result) && update.getKind() != AtomicKind::Store &&
      update.getScope() != MemoryScope::System) {
    nest.maxLanes =
        std::min(program.getBuffer(result).format.axes[getVectorAxis(nest.space.shape)].block,
                 program.machine.lanes(1) / 2);
    return holdLocks(program, code.index(kAllLocks), [&] {
      nest.emit(program, [&](IterationPoint &point) { updateLanes(point, update); });
    });
  }
  Value pointer =
      isTile(result) ? Value() : code.toPointer(program.getScalar(atomic->getOperand(0)));
  holdLocks(program, pointer ? getLocks(code, pointer, pointer) : code.index(kAllLocks),
            [&] { nest.emit(program, emitElement); });
}

/// Without AVX-512, bf16 is widened and narrowed by shuffles. Even and odd lanes need none.
static Value addEvenAndOddLanes(VectorBuilder &code, Value old, Value operand) {
  Type words = withLanes(code.getI32Type(), getLanes(old) / 2);
  auto add = [&](bool isOdd) {
    auto toSingle = [&](Value halves) {
      Value bits = LLVM::BitcastOp::create(code, words, halves);
      return code.bitcast(code.shiftLeft(isOdd ? code.shiftRight(bits, 16) : bits, 16),
                          code.getF32Type());
    };
    Value own = toSingle(old);
    return code.resize(roundToBFloatInSoftware(code, code.add(own, toSingle(operand))), 32,
                       /*isSigned=*/false);
  };
  Value even = add(false);
  return LLVM::BitcastOp::create(code, old.getType(),
                                 code.bitOr(even, code.shiftLeft(add(true), 16)));
}

Value applyUpdate(ProgramEmitter &program, StoreOp update, Value old, Value operand) {
  VectorBuilder &code = program.code;
  AtomicKind kind = *getUpdateKind(update);
  Type element = getElementTypeOrSelf(update.getValue());
  if (element.isBF16() && getLanes(old) > 1 && !program.machine.hasAvx512())
    return addEvenAndOddLanes(code, old, operand);
  if (!update->hasAttr(kFloatBitsAttr))
    return combine(code, kind, element, old, operand);
  // Floats are in the order of signed integers, but for two negative ones. Only the operand's sign
  // is tested, since the next update of this element waits for whatever is done with the old one.
  Value sign = code.apply<arith::ShRSIOp>(operand, element.getIntOrFloatBitWidth() - 1);
  Value flip = code.shiftRight(sign, 1);
  Value before = code.bitXor(old, flip), offered = code.bitXor(operand, flip);
  return code.select(kind == AtomicKind::MaxSigned ? code.less(before, offered)
                                                   : code.less(offered, before),
                     operand, old);
}

bool locksRows(const KernelPlan &plan, StoreOp update) {
  if (!isTile(update.getValue()))
    return true;
  Access access = *Access::of(update);
  int axis = getVectorAxis(access.shape());
  int64_t width = access.shape()[axis];
  return access.constantStride(axis) == 1 && plan.facts.getRuns(access, axis).contiguous == width &&
         (getRowBytes(access.type) >= kMinLockedRowBytes ||
          ShapedType::getNumElements(access.shape()) <= width * RIDGE_NUM_LOCKS);
}

bool isComputedFirst(const KernelPlan &plan, StoreOp update) {
  // An update that takes all locks stops every other thread, so it may only load its value.
  return plan.fusion.collect({update.getValue()}).cost >
         (locksRows(plan, update) ? kMaxCostUnderLocks : 1);
}

/// An i1: whether the launch has private copies, and no element of `nest` strays from this one.
static Value staysInCopy(ProgramEmitter &program, Nest nest, const PrivateCopy &copy) {
  VectorBuilder &code = program.code;
  Arena::Borrowing borrowing(program.arena);
  TileBuffer verdict = program.arena.borrow(TileFormat::rowMajor(code.getI1Type(), 1));
  Value hasCopies = code.less(0, copy.bytes);
  program.arena.write(verdict, {}, hasCopies);
  nest.inputs = {nest.store.getAddress(), nest.store.getMask()};
  nest.prefetches = {};
  auto check = [&](const LaneAccess &lanes) {
    Value isFine = code.bitOr(copy.covers(code, lanes.pointers), code.bitNot(lanes.mask));
    code.when(code.bitNot(code.allLanes(isFine)),
              [&] { program.arena.write(verdict, {}, code.boolean(false)); });
    return Values();
  };
  code.when(hasCopies, [&] {
    nest.emit(program,
              [&](IterationPoint &point) { GlobalAccess(point, nest.store).dispatch(check); });
  });
  return program.arena.read(verdict, {}, 1);
}

void emitUpdate(ProgramEmitter &program, Nest nest,
                function_ref<Value(IterationPoint &)> getValue) {
  VectorBuilder &code = program.code;
  StoreOp update = nest.store;
  std::optional<PrivateCopy> copy = PrivateCopy::of(program, update);
  std::optional<OwnedPart> owned;
  if (mayHaveOwners(program.plan))
    owned.emplace(program);
  Value shift;
  bool mayCrossBorder = owned.has_value();
  auto guard = [&](Value isInCopy, function_ref<Value()> findLocks, function_ref<void()> emit) {
    shift = copy ? code.select(isInCopy, copy->shift, 0) : code.index(0);
    Value isAlone = owned ? code.bitOr(isInCopy, owned->isOwner()) : isInCopy;
    holdLocks(program, code.choose(isAlone, [&] { return code.index(0); }, findLocks), emit);
  };
  auto guardRow = [&](Value first, Value last, function_ref<void()> emit) {
    auto emitWhole = [&] {
      Value isInCopy = copy ? copy->covers(code, first) : code.boolean(false);
      if (copy)
        isInCopy = code.bitAnd(isInCopy, copy->covers(code, last));
      mayCrossBorder = false;
      guard(isInCopy, [&] { return getLocks(code, first, last); }, emit);
    };
    if (!owned)
      return emitWhole();
    code.when(owned->holds(first, last), emitWhole, [&] {
      shift = code.index(0);
      mayCrossBorder = true;
      code.when(owned->meets(first, last), emit);
    });
  };
  auto emitNest = [&] {
    nest.emit(program, [&](IterationPoint &point) {
      Value value = getValue(point);
      GlobalAccess access(point, update);
      access.shiftBy(shift);
      auto apply = [&](const LaneAccess &lanes) {
        lanes.update(value,
                     [&](Value old, Value own) { return applyUpdate(program, update, old, own); });
      };
      access.dispatch([&](const LaneAccess &lanes) {
        mayCrossBorder ? owned->restrict(point, lanes, getElementTypeOrSelf(value), apply)
                       : apply(lanes);
        return Values();
      });
    });
  };
  int axis = getVectorAxis(nest.space.shape);
  auto lockRow = [&](Values index, function_ref<void()> emitRow) {
    auto locate = [&](Value position) {
      index[axis] = position;
      IterationPoint point(program, index, axis);
      return GlobalAccess(point, update).getPointer();
    };
    Value first = nest.space.begin[axis], last = code.sub(nest.space.end[axis], 1);
    code.when(code.atMost(first, last), [&] {
      Value start = locate(first);
      guardRow(start, locate(last), emitRow);
    });
  };

  // An update does not say which order its atomic had. On x86 the fences cost nothing.
  LLVM::FenceOp::create(code, LLVM::AtomicOrdering::release, StringRef());
  if (!isTile(update.getValue())) {
    Value pointer = code.toPointer(program.getScalar(update.getAddress()));
    guardRow(pointer, pointer, emitNest);
  } else if (locksRows(program.plan, update)) {
    nest.aroundRow = lockRow;
    emitNest();
  } else {
    Value isInCopy = copy ? staysInCopy(program, nest, *copy) : code.boolean(false);
    auto meetsRun = [&](const IterationPoint &row) { return owned->meetsRun(row, update); };
    if (owned) {
      nest.needsRun = meetsRun;
      nest.skipsRuns = code.bitNot(owned->holdsAll());
    }
    guard(isInCopy, [&] { return code.index(kAllLocks); }, emitNest);
  }
  LLVM::FenceOp::create(code, LLVM::AtomicOrdering::acquire, StringRef());
}

} // namespace ridge::cpu
