#include "lib/cpu/lowering/PrivateCopies.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/lowering/Aliasing.h"
#include "lib/cpu/lowering/Atomics.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/LaneAccess.h"
#include "lib/cpu/lowering/Owners.h"
#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr int64_t kOverhangBytes = Nest::kMaxLanes * sizeof(double);
/// Clearing and merging this many bytes takes about as long as one lock, and as one scattered
/// element that threads take turns at.
static constexpr int64_t kBytesForLock = 128, kBytesForElement = 4;
/// The iterations that a loop is assumed to make.
static constexpr int64_t kLikelyIterations = 8;
static constexpr int64_t kGainOfOwners = 8;

/// Calls `visit` with the first update of each copy. Returns the bytes that all of them take.
static Value forEachCopy(ProgramEmitter &program, function_ref<void(StoreOp, PrivateCopy)> visit) {
  VectorBuilder &code = program.code;
  Value start = program.readLaunchInfo(offsetof(ProgramInfo, copies), code.getI64Type());
  Value total = code.index(0);
  for (const auto &[parameter, updates] : program.plan.copies.updates) {
    Value begin = program.readArgument(parameter, offsetof(Argument, begin));
    Value end = program.readArgument(parameter, offsetof(Argument, end));
    begin = code.roundDown(begin, kCacheLineBytes);
    Value bytes = code.roundUp(code.sub(end, begin), kCacheLineBytes);
    visit(updates.front(), {begin, code.select(code.equal(start, 0), 0, bytes),
                            code.sub(code.add(start, total), begin)});
    total = code.add(total, code.add(bytes, kOverhangBytes));
  }
  return total;
}

std::optional<PrivateCopy> PrivateCopy::of(ProgramEmitter &program, StoreOp update) {
  std::optional<PrivateCopy> found;
  if (!program.plan.copies.updates.empty())
    forEachCopy(program, [&](StoreOp first, PrivateCopy copy) {
      if (getOrigins(first.getAddress()) == getOrigins(update.getAddress()))
        found = copy;
    });
  return found;
}

Value PrivateCopy::covers(VectorBuilder &code, Value pointers) const {
  Value offsets = code.sub(code.toAddress(pointers), begin);
  return code.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, offsets,
                                          code.splat(bytes, getLanes(offsets)));
}

/// The bits of the element that an update leaves any other unchanged with.
static Value getNeutralBits(VectorBuilder &code, StoreOp update) {
  Type element = getElementTypeOrSelf(update.getValue());
  unsigned width = element.getIntOrFloatBitWidth();
  APInt bits = isa<FloatType>(element) ? APInt::getSignMask(width) : APInt::getZero(width);
  AtomicKind kind = *getUpdateKind(update);
  bool isFloat = update->hasAttr(kFloatBitsAttr);
  if (kind == AtomicKind::And || kind == AtomicKind::MinUnsigned)
    bits.setAllBits();
  if (kind == AtomicKind::MaxSigned)
    bits = isFloat ? APInt::getAllOnes(width) : APInt::getSignedMinValue(width);
  if (kind == AtomicKind::MinSigned)
    bits = APInt::getSignedMaxValue(width);
  return code.constant(code.getIntegerAttr(code.getIntegerType(width), bits));
}

/// Calls `visit` with each vector's address in the real buffer and its pointer in the copy.
static void forEachVector(ProgramEmitter &program, const PrivateCopy &copy,
                          function_ref<void(Value, Value)> visit) {
  VectorBuilder &code = program.code;
  code.forEach(0, code.add(copy.bytes, kOverhangBytes), program.machine.lanes(1), [&](Value at) {
    Value address = code.add(copy.begin, at);
    visit(code.toPointer(address), code.toPointer(code.add(address, copy.shift)));
  });
}

static void clear(ProgramEmitter &program, StoreOp update, const PrivateCopy &copy) {
  VectorBuilder &code = program.code;
  Value neutral = getNeutralBits(code, update);
  neutral = code.splat(neutral, program.machine.lanes(getElementBytes(neutral.getType())));
  forEachVector(program, copy, [&](Value, Value own) { code.store(own, neutral); });
}

/// Elements that were never changed are not touched, since they may belong to something else.
static void merge(ProgramEmitter &program, StoreOp update, const PrivateCopy &copy) {
  VectorBuilder &code = program.code;
  Value neutral = getNeutralBits(code, update);
  int64_t lanes = program.machine.lanes(getElementBytes(neutral.getType()));
  forEachVector(program, copy, [&](Value real, Value own) {
    Value bits = code.load(own, neutral.getType(), lanes), isSame = code.equal(bits, neutral);
    code.when(code.bitNot(code.allLanes(isSame)), [&] {
      LaneAccess{program, real, lanes, code.bitNot(isSame)}.update(
          code.bitcast(bits, getLoweredElement(update.getValue().getType())),
          [&](Value old, Value operand) { return applyUpdate(program, update, old, operand); });
    });
  });
}

/// How many bytes of copies one program repays, on one thread or among several.
static int64_t estimateGain(const KernelPlan &plan, bool isShared) {
  int64_t gain = 0;
  for (const auto &updates : llvm::make_second_range(plan.copies.updates)) {
    for (StoreOp update : updates) {
      Type tile = update.getValue().getType();
      int64_t elements = ShapedType::getNumElements(getShape(tile));
      int64_t own = isShared ? kBytesForLock + elements * kBytesForElement : 0;
      if (locksRows(plan, update)) {
        int64_t bytes = elements * getElementBytes(tile);
        own = (isTile(update.getValue()) ? bytes / getRowBytes(tile) : 1) * kBytesForLock +
              (isShared ? bytes / 2 : 0);
      }
      gain += own * (update->getParentOfType<LoopLikeOpInterface>() ? kLikelyIterations : 1);
    }
  }
  // A joined program's tiles stand for many, and owners spare most of the cost without any copy.
  for (JoinProgramsOp join : func::FuncOp(plan.kernel).getOps<JoinProgramsOp>())
    gain /= join.getLimits()[0] * join.getLimits()[1];
  return mayHaveOwners(plan) ? gain / kGainOfOwners : gain;
}

static void measure(ProgramEmitter &program) {
  VectorBuilder &code = program.code;
  const CopyPlan &plan = program.plan.copies;
  Value areAllApart = code.boolean(true);
  SmallVector<unsigned> earlier = plan.others;
  for (unsigned parameter : llvm::make_first_range(plan.updates)) {
    for (unsigned other : earlier)
      areAllApart = code.bitAnd(areApart(program, parameter, other), areAllApart);
    earlier.push_back(parameter);
  }
  Value bytes = forEachCopy(program, [](StoreOp, PrivateCopy) {});
  auto read = [&](size_t offset) { return code.resize(program.readProgramInfo(offset, 0), 64); };
  Value gain = code.select(code.equal(read(offsetof(ProgramInfo, num_threads)), 1),
                           estimateGain(program.plan, /*isShared=*/false),
                           estimateGain(program.plan, /*isShared=*/true));
  Value budget =
      code.min(code.mul(gain, read(offsetof(ProgramInfo, num_left))), CopyPlan::kMaxBytes);
  code.store(program.locateProgramInfo(offsetof(ProgramInfo, copy_bytes), 0),
             code.select(code.bitAnd(areAllApart, code.atMost(bytes, budget)), bytes, 0));
  if (!mayHaveOwners(program.plan))
    return;
  code.when(code.bitAnd(areAllApart, ownersPay(program)), [&] {
    unsigned parameter = plan.updates.front().first;
    code.store(program.locateProgramInfo(offsetof(ProgramInfo, owned_begin), 0),
               program.readArgument(parameter, offsetof(Argument, begin)));
    code.store(program.locateProgramInfo(offsetof(ProgramInfo, owned_end), 0),
               program.readArgument(parameter, offsetof(Argument, end)));
  });
}

void emitCopyTask(ProgramEmitter &program, Value task) {
  VectorBuilder &code = program.code;
  if (program.plan.copies.updates.empty())
    return;
  code.when(code.equal(task, int{RIDGE_MEASURE_COPIES}), [&] { measure(program); });
  code.when(code.equal(task, int{RIDGE_CLEAR_COPIES}), [&] {
    forEachCopy(program, [&](StoreOp update, PrivateCopy copy) { clear(program, update, copy); });
  });
  code.when(code.equal(task, int{RIDGE_MERGE_COPIES}), [&] {
    forEachCopy(program, [&](StoreOp update, PrivateCopy copy) { merge(program, update, copy); });
  });
}

} // namespace ridge::cpu
