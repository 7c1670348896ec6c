#include "lib/cpu/lowering/Aliasing.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/runtime/EntryPoint.h"

using namespace mlir;

namespace ridge::cpu {

namespace {

/// The addresses [begin, end), as i64 values. An empty range means that they are not known.
struct AddressRange {
  Value begin, end;
};

} // namespace

static AddressRange getBuffer(ProgramEmitter &program, unsigned parameter) {
  return {program.readArgument(parameter, offsetof(Argument, begin)),
          program.readArgument(parameter, offsetof(Argument, end))};
}

/// The buffers that an access may reach, as the launch gives them.
static SmallVector<AddressRange> getBuffers(ProgramEmitter &program, Value address) {
  SmallVector<AddressRange> buffers;
  llvm::SmallBitVector origins = getOrigins(address);
  for (unsigned parameter : origins.set_bits())
    buffers.push_back(getBuffer(program, parameter));
  return buffers;
}

static bool hasStridesOnly(const Access &access) {
  return access.isView() ? !access.offsets : !isTile(access.base);
}

/// What the access reaches this time, if strides tell that; else its buffers.
static SmallVector<AddressRange> getFootprint(ProgramEmitter &program, Operation *op) {
  VectorBuilder &code = program.code;
  Access access = *Access::of(op);
  if (!hasStridesOnly(access))
    return getBuffers(program, op->getOperand(0));
  int64_t bytes = getElementBytes(access.type);
  Value base = program.getScalar(access.base);
  AddressRange range{base, code.add(base, bytes)};
  for (auto [stride, upper] : llvm::zip_equal(access.strides, access.upper)) {
    Value last = code.max(code.sub(program.getIndex(upper), 1), 0);
    Value reach = code.mul(code.mul(program.getScalar(stride), bytes), last);
    range = {code.add(range.begin, code.min(reach, 0)), code.add(range.end, code.max(reach, 0))};
  }
  return {range};
}

static Value areDisjoint(VectorBuilder &code, ArrayRef<AddressRange> some,
                         ArrayRef<AddressRange> others) {
  Value result = code.boolean(!some.empty() && !others.empty());
  for (const AddressRange &a : some) {
    for (const AddressRange &b : others) {
      Value areKnown = code.bitAnd(code.less(a.begin, a.end), code.less(b.begin, b.end));
      Value isGap = code.bitOr(code.atMost(a.end, b.begin), code.atMost(b.end, a.begin));
      result = code.bitAnd(code.bitAnd(areKnown, isGap), result);
    }
  }
  return result;
}

static bool shareParameter(Operation *a, Operation *b) {
  return getOrigins(a->getOperand(0)).anyCommon(getOrigins(b->getOperand(0)));
}

Value areApart(ProgramEmitter &program, Operation *a, Operation *b) {
  if (shareParameter(a, b))
    return program.code.boolean(false);
  SmallVector<AddressRange> first = getBuffers(program, a->getOperand(0));
  return areDisjoint(program.code, first, getBuffers(program, b->getOperand(0)));
}

Value areApart(ProgramEmitter &program, unsigned a, unsigned b) {
  AddressRange first = getBuffer(program, a);
  return areDisjoint(program.code, first, getBuffer(program, b));
}

Value shareNoByte(ProgramEmitter &program, Operation *a, Operation *b) {
  Value apart = areApart(program, a, b);
  if (shareParameter(a, b) || !(hasStridesOnly(*Access::of(a)) || hasStridesOnly(*Access::of(b))))
    return apart;
  // A C launcher may not know its arrays' lengths, and two views may lie in one buffer.
  auto compareFootprints = [&] {
    SmallVector<AddressRange> first = getFootprint(program, a);
    return areDisjoint(program.code, first, getFootprint(program, b));
  };
  return program.code.choose(apart, [&] { return apart; }, compareFootprints);
}

static Value isUpdateInPlace(ProgramEmitter &program, const Access &load, const Access &store) {
  VectorBuilder &code = program.code;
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

Overlap getOverlap(ProgramEmitter &program, const TileRef &loaded, StoreOp store) {
  VectorBuilder &code = program.code;
  auto load = loaded.value.getDefiningOp<LoadOp>();
  Access from = *Access::of(load), to = *Access::of(store);
  // Different pointers into one buffer are unlikely to be equal at run time, so no check is
  // emitted.
  if (from.base != to.base && shareParameter(load, store))
    return {code.boolean(false), code.boolean(false)};
  bool isAtSamePosition = loaded == TileRef::of(loaded.value);
  return {shareNoByte(program, load, store),
          isAtSamePosition ? isUpdateInPlace(program, from, to) : code.boolean(false)};
}

} // namespace ridge::cpu
